#pragma once

#include <optional>

#include "graph/graph.h"

namespace bandloom::graph {

/// A level q stands for `(q − zero_point) · scale`.
struct Grid {
  float scale = 1;
  int32_t zero_point = 0;
};

/// Of a QuantizeLinear or DequantizeLinear between f32 and bytes, with one constant, positive
/// scale.
std::optional<Grid> grid_of(const Graph& graph, const Node& node);

}  // namespace bandloom::graph
