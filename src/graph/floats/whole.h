// The common operators of transformers, on whole f32 tensors, with vectors and threads.
#pragma once

#include <optional>

#include "graph/ops/operator.h"
#include "graph/stage.h"

namespace bandloom::graph {

/// Empty unless the node is element-wise, a Softmax or Standardize of the last axis, or a sum or
/// mean of the last axes.
std::optional<Binding> bind_floats(const Graph& graph, const Node& node, const Target& target);

}  // namespace bandloom::graph
