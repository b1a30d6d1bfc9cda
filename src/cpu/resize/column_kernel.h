// Chooses the kernel along a row by cost, and packs the band for it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/choices.h"
#include "cpu/resize/pack.h"

namespace bandloom::detail {

/// Stands for rows in 16-bit fixed point, of which the planner needs only the size.
inline constexpr DType kShorts = DType::u16;

struct ColumnProblem {
  const ResizeKernels& kernels;
  const Band& band;
  int64_t channels;
  int64_t rows;  // per plane
  DType stored;  // of the rows as they arrive
  Isa isa;
};

struct ColumnKernel {
  std::string_view name;
  RowKernel kernel = nullptr;
  DType from = DType::f32;  // the rows must be converted to this first
  int64_t block = 1;        // rows that it takes at once
  bool transposes = false;
  double cycles = 0;  // per row
  PackedBand packed = {};
};

ColumnKernel float_columns(const ColumnProblem& problem, DType sum, const Choices& choices);
/// For both axes at once, in f32. Empty unless two taps of each output of a group fit a window.
std::optional<ColumnKernel> bilinear_columns(const ColumnProblem& problem);
ColumnKernel pick_columns(const ColumnProblem& problem);
ColumnKernel pillow_columns(const ColumnProblem& problem);
/// u8 to 16-bit fixed point. Empty if the taps of a group do not fit a window.
std::optional<ColumnKernel> short_columns(const ColumnProblem& problem);

}  // namespace bandloom::detail
