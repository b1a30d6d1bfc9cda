#pragma once

#include <functional>

#include "graph/ops/operator.h"
#include "graph/stage.h"

namespace bandloom::graph {

using Evaluate = std::function<void(const Call&)>;

/// Plans a MatMul by a constant, dense or sparse, that multiplies in `dtype`.
Evaluate fused_matmul(const Graph& graph, const Node& node, const Target& target, DType dtype);

}  // namespace bandloom::graph
