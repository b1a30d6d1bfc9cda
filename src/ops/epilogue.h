// What matmul, convolution and sparse matmul share: the epilogue, and the checks of a product.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <tuple>
#include <vector>

#include "bandloom/epilogue.h"
#include "core/element.h"
#include "core/views.h"

namespace bandloom::detail {

inline constexpr float kDefaultSlope = 0.01F;

/// A view of one value for all channels, of one for each, or of none.
struct ChannelValues {
  const std::byte* data = nullptr;
  int64_t count = 0;
  int64_t stride = 0;  ///< in bytes
  DType dtype = DType::f32;

  ChannelValues() = default;
  ChannelValues(const void* first, int64_t size, int64_t step, DType type)
      : data(static_cast<const std::byte*>(first)), count(size), stride(step), dtype(type) {}
  ChannelValues(const std::vector<float>& values)
      : ChannelValues(values.data(), std::ssize(values), sizeof(float), DType::f32) {}
  ChannelValues(const std::vector<int32_t>& values)
      : ChannelValues(values.data(), std::ssize(values), sizeof(int32_t), DType::i32) {}

  bool empty() const { return count == 0; }
  /// `T` is float or int32_t.
  template <class T>
  T of_channel(int64_t channel, T if_empty = 0) const {
    if (empty()) return if_empty;
    const std::byte* const at = data + (count == 1 ? 0 : channel * stride);
    if (dtype != (std::is_integral_v<T> ? DType::i32 : DType::f32)) {
      return static_cast<T>(load_element(at, dtype));
    }
    T value;
    std::memcpy(&value, at, sizeof(T));
    return value;
  }
};

/// An `Epilogue` that owns nothing. A run takes it, so its values are no part of a problem.
struct EpilogueView {
  ChannelValues bias;

  ActivationKind activation = ActivationKind::none;
  ChannelValues slope;
  float min = Activation{}.min;
  float max = Activation{}.max;

  float a_scale = 1;
  int32_t a_zero_point = 0;
  ChannelValues b_scale;
  ChannelValues b_zero_point;
  ChannelValues integer_bias;
  float out_scale = 1;
  int32_t out_zero_point = 0;

  EpilogueView() = default;
  EpilogueView(const Epilogue& epilogue);
};

/// What a planner needs to know of an epilogue.
struct EpilogueForm {
  bool has_integer_sums = false;
  bool has_bias = false;
  bool has_slope = false;
  bool has_b_zero_point = false;  ///< other than 0
  /// It decides how the left operand is converted and padded.
  int32_t a_zero_point = 0;

  EpilogueForm() = default;
  EpilogueForm(const EpilogueView& epilogue, DType a);
  bool operator==(const EpilogueForm&) const = default;
};

inline auto fields_of(const EpilogueForm& form) {
  return std::tie(form.has_integer_sums, form.has_bias, form.has_slope, form.has_b_zero_point,
                  form.a_zero_point);
}

/// A product in which `depth` terms make each sum of `channels` columns.
struct Product {
  std::string_view a_name;
  std::string_view b_name;
  DType a;
  DType b;
  DType out;
  int64_t channels;
  int64_t depth;
};

/// The types multiply, the epilogue suits them, and integer sums cannot overflow.
EpilogueForm check_product(const Product& product, const EpilogueView& epilogue);

/// It has the output's shape, and either is the output or lies apart from it.
void check_residual(const Residual& residual, const InlineView& out);

}  // namespace bandloom::detail
