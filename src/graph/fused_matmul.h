#pragma once

#include "graph/ops/operator.h"
#include "graph/stage.h"

namespace bandloom::graph {

/// Plans a MatMul by a constant, dense or sparse, that multiplies in `dtype`.
Binding fused_matmul(const Graph& graph, const Node& node, const Target& target, DType dtype);

}  // namespace bandloom::graph
