// The kernels of the epilogue.
#pragma once

#include <cstdint>

#include "bandloom/cpu.h"
#include "bandloom/epilogue.h"
#include "cpu/simd/matrix.h"

namespace bandloom::detail {

/// The lanes of the widest vector of sums.
inline constexpr int64_t kMaxLanes = 16;

/// The part of the epilogue that fits in registers. Each array has an entry per column, followed
/// by its first `kMaxLanes` again, so that a vector may start at any column. Null skips a step.
struct Finish {
  const int32_t* offset = nullptr;      ///< added to integer sums
  const int32_t* excess = nullptr;      ///< subtracted from them
  const int32_t* zero_point = nullptr;  ///< subtracted too, times the sum of the left row
  const float* scale = nullptr;         ///< makes them floats; if null, they stay integers
  const float* bias = nullptr;
  const float* slope = nullptr;
  bool clamps = false;
  float low = 0;
  float high = 0;
  int32_t out_zero_point = 0;  ///< for a kernel that stores u8

  /// With `column` as the first.
  Finish from(int64_t column) const {
    Finish rest = *this;
    for (const int32_t** array : {&rest.offset, &rest.excess, &rest.zero_point}) {
      if (*array != nullptr) *array += column;
    }
    for (const float** array : {&rest.scale, &rest.bias, &rest.slope}) {
      if (*array != nullptr) *array += column;
    }
    return rest;
  }
};

/// These work in place on gapless rows, and on whole vectors: up to `kMaxLanes` elements past the
/// end of a row change too.
struct FinishKernels {
  /// Of `count` sums whose columns repeat after `period`.
  using Run = void (*)(const Finish& finish, std::byte* sums, int64_t count, int64_t period);
  /// Of f32 sums whose channels are rows, not columns.
  using Rows = void (*)(const Finish& finish, Matrix sums, int64_t rows, int64_t columns);
  using Curve = void (*)(Matrix values, int64_t rows, int64_t columns);

  Run floats = nullptr;
  Run integers = nullptr;
  Rows rows = nullptr;
  Curve curve = nullptr;  ///< null unless the activation is a smooth one
};

FinishKernels finish_kernels(Isa isa, ActivationKind activation);

}  // namespace bandloom::detail
