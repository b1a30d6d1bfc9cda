#pragma once

#include <vector>

#include "graph/ops/operator.h"

namespace bandloom::graph {

/// One spatial axis of a convolution or a pool.
struct WindowAxis {
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  /// Of a transposed convolution, these crop the output, and `after` may be negative.
  int64_t before = 0;
  int64_t after = 0;
  int64_t output = 1;

  int64_t span() const { return (kernel - 1) * dilation + 1; }
  /// The taps of a window at `start` that read `indices`.
  Range taps_within(int64_t start, Range indices) const;
  /// Of an average at `position`, on an input of `size`.
  int64_t divisor(int64_t position, int64_t size, bool counts_padding) const;
};

/// With `auto_pad`, `ceil_mode` and `output_shape` resolved. A pool has no weight.
std::vector<WindowAxis> window_of(const Call& call);

/// (N, `channels`, ...).
Dims output_shape(const Call& call, int64_t channels);

}  // namespace bandloom::graph
