// One element at a time, for planners and rare conversions.
#pragma once

#include "bandloom/tensor.h"

namespace bandloom::detail {

constexpr bool is_narrow_float(DType dtype) {
  return dtype == DType::f32 || dtype == DType::f16 || dtype == DType::bf16;
}

constexpr bool is_integer(DType dtype) {
  return !is_narrow_float(dtype) && dtype != DType::f64;
}

constexpr bool is_half(DType dtype) {
  return dtype == DType::f16 || dtype == DType::bf16;
}

constexpr bool is_byte(DType dtype) {
  return dtype == DType::u8 || dtype == DType::i8;
}

/// The value of white and of full opacity.
constexpr double full_scale(DType dtype) {
  if (!is_integer(dtype)) return 1;
  return dtype == DType::u8 ? 255 : 65535;
}

/// Takes no type that is for models only.
double load_element(const void* address, DType dtype);

/// Rounds once, to nearest even. Integers saturate, and NaN becomes 0 in them.
void store_element(double value, void* address, DType dtype);

}  // namespace bandloom::detail
