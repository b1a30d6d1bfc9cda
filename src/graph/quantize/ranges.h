// Chooses the grid of a tensor from the values that it takes.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/ops/quantization.h"

namespace bandloom::graph {

class Histogram {
 public:
  /// Of f32. Throws Error if a value is not finite.
  void add(const Constant& values);
  /// Of uint8, with the least mean square error of rounding and clipping.
  Grid best_grid() const;

 private:
  /// By the upper half of each value's bits, which needs no range in advance.
  std::vector<int64_t> counts_ = std::vector<int64_t>(1 << 16);
  float least_ = 0;
  float most_ = 0;
  /// Whether all are levels of an 8-bit picture, in 0..1 or in 0..255.
  bool are_fractions_ = true;
  bool are_levels_ = true;
};

}  // namespace bandloom::graph
