#pragma once

#include <cstdint>

#include "bandloom/cpu.h"

namespace bandloom::graph {

/// Those from `abs` on have one operand. `min` and `max` pass on a NaN.
enum class Arithmetic : uint8_t {
  add,
  sub,
  mul,
  div,
  min,
  max,
  prelu,
  elu,
  pow,
  abs,
  sqrt,
  floor,
  round,
  exp,
  log,
  erf,
  mish
};

/// Reads and writes whole vectors. `out` may be `a`, and `b` may be further on in the same row.
using PointwiseKernel = void (*)(const float* a, const float* b, float* out, int64_t count);
PointwiseKernel pointwise_kernel(Isa isa, Arithmetic arithmetic);

}  // namespace bandloom::graph
