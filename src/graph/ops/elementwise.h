#pragma once

#include <array>
#include <optional>

#include "graph/graph.h"

namespace bandloom::graph {

/// What an element-wise operator computes, of its inputs and then of its attributes.
struct Formula {
  double (*function)(double, double, double) = nullptr;
  /// The second and third arguments, where the node has no such input.
  std::array<double, 2> settings{};
};

/// Empty unless the node is an element-wise operator of ONNX's own.
std::optional<Formula> formula_of(const Node& node);

}  // namespace bandloom::graph
