#pragma once

#include <map>
#include <vector>

#include "graph/ops/operator.h"

namespace bandloom::graph {

/// Each axis has a label: its letter, or, within an ellipsis, a number that ends at -1.
struct Equation {
  std::vector<Dims> inputs;
  Dims output;
  std::map<int64_t, int64_t> sizes;

  Dims shape_of(const Dims& labels) const;
};

/// Throws Error if the node's equation does not suit its inputs.
Equation equation_of(const Call& call);

}  // namespace bandloom::graph
