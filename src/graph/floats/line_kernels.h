// Kernels on lines of f32. They touch just `count` elements of each.
#pragma once

#include <cstdint>

#include "bandloom/cpu.h"

namespace bandloom::graph {

/// Strides are in elements.
struct Lines {
  const float* in;
  int64_t in_stride;
  float* out;
  int64_t out_stride;
  int64_t lines;
  int64_t count;
};

struct LineKernels {
  void (*softmax)(const Lines& lines);
  /// To a mean of 0 and a variance of 1, with `epsilon` added to the variance.
  void (*standardize)(const Lines& lines, float epsilon);
  /// Each line gives one element.
  void (*sum)(const Lines& lines, double divisor);
};
LineKernels line_kernels(Isa isa);

}  // namespace bandloom::graph
