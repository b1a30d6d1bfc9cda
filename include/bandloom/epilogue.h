// What becomes of a product's sums: `cast(activation(sum · scale + bias) + residual)`.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "bandloom/option_names.h"

#pragma GCC visibility push(default)
namespace bandloom {

enum class ActivationKind : uint8_t {
  none,
  relu,
  leaky_relu,
  prelu,
  clamp,
  tanh,
  sigmoid,
  silu,
  gelu,
  gelu_tanh,
};

/// Here and below, a vector has one entry for all channels or one for each. A channel is a column
/// of a matmul or an output channel of a convolution's weight.
struct Activation {
  ActivationKind kind = ActivationKind::none;
  /// Of `leaky_relu`, where it is 0.01 if empty, and of `prelu`.
  std::vector<float> slope = {};
  /// Of `clamp`.
  float min = -std::numeric_limits<float>::infinity();
  float max = std::numeric_limits<float>::infinity();
};

/// A stored integer q stands for `(q − zero_point) · scale`. `a` is the left operand or the input,
/// and `b` the right operand or the weight.
struct Quantization {
  float a_scale = 1;
  int32_t a_zero_point = 0;
  std::vector<float> b_scale = {};         ///< 1 if empty
  std::vector<int32_t> b_zero_point = {};  ///< 0 if empty
  /// One per channel, added to the integer sums before they are scaled.
  std::vector<int32_t> bias = {};
  /// Of a u8 or i8 output, which is rounded to nearest even and saturates.
  float out_scale = 1;
  int32_t out_zero_point = 0;

  bool operator==(const Quantization&) const = default;
};

/// An i32 output takes the exact sums, so it allows only zero points and the integer bias.
struct Epilogue {
  std::vector<float> bias = {};  ///< one per channel, or empty
  Activation activation = {};
  Quantization quant = {};  ///< for integer operands only
};

}  // namespace bandloom
#pragma GCC visibility pop
