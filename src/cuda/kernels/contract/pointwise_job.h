// A chain of element-wise steps in one launch. Each thread keeps its values in registers
// throughout.
#pragma once

#include "ending.h"

namespace bandloom::gpu {

/// Of the value so far, `x`, and an operand, `y`.
enum class Step : uint8_t {
  take,  ///< y
  add,
  subtract,
  subtract_from,
  multiply,
  divide,
  divide_into,
  min,
  max,
  power,
  slope,  ///< x, but times y below zero
  elu,
  swish,  ///< x times the sigmoid of x times y
  abs,
  sqrt,
  exp,
  round,
  truncate,
  softplus,
  mish,
  hard_swish,
  tanh,
  sigmoid,
  gelu,
  gelu_tanh,
};

inline constexpr int kPointwiseRank = 4;
inline constexpr int kMaxSteps = 10;
/// Along the innermost axis.
inline constexpr int kPointwiseRun = 8;

/// Without `data` it is `scalar`. Strides are from the innermost axis.
struct Operand {
  const void* data = nullptr;
  int64_t strides[kPointwiseRank] = {};
  float scalar = 0;
  DType dtype = DType::f32;
  bool packs = false;  ///< a thread's run is gapless and aligned
};

struct PointwiseJob {
  Operand out;
  int inner = 1;
  /// Whether a thread takes neighbours along the innermost axis, or values an eighth of it apart.
  bool takes_neighbours = false;
  Divisor sizes[kPointwiseRank];  ///< the first in runs
  int threads = 0;
  int count = 0;
  Step steps[kMaxSteps] = {};
  Operand operands[kMaxSteps];
};

}  // namespace bandloom::gpu
