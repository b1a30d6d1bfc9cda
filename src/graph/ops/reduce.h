#pragma once

#include <cmath>
#include <optional>

#include "graph/ops/operator.h"

namespace bandloom::graph {

enum class Reduction : uint8_t { sum, mean, product, min, max };

/// Both pass on a NaN.
struct Lesser {
  template <class T>
  T operator()(T a, T b) const {
    return b < a || std::isnan(static_cast<double>(b)) ? b : a;
  }
};
struct Greater {
  template <class T>
  T operator()(T a, T b) const {
    return b > a || std::isnan(static_cast<double>(b)) ? b : a;
  }
};

/// Empty if the node is no Reduce or global pool.
std::optional<Reduction> reduction_of(const Node& node);
Dims reduced_axes(const Call& call);

/// In f64, with a size of 1 along `axes`.
Constant reduce(const ConstView& in, const Dims& axes, Reduction reduction);

}  // namespace bandloom::graph
