#include "ops/epilogue.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/checks.h"
#include "core/element.h"

namespace bandloom::detail {
namespace {

void check_types(const Product& product) {
  const bool floats = is_narrow_float(product.a) && product.a == product.b;
  if (!floats && !(is_byte(product.a) && product.b == DType::i8)) {
    fail<TypeError>(product.a_name, " has type ", product.a, " and ", product.b_name, " has type ",
                    product.b, "; both must be float32, float16 or bfloat16, or else uint8 or int8",
                    " by int8");
  }
  if (is_narrow_float(product.out)) return;
  if (floats || !(is_byte(product.out) || product.out == DType::i32)) {
    fail<TypeError>("the output has type ", product.out, "; for ", product.a,
                    " operands it must be ", floats ? "" : "int32, uint8, int8, ",
                    "float32, float16 or bfloat16");
  }
}

void check_count(const ChannelValues& values, std::string_view name, int64_t channels,
                 bool may_be_shared) {
  const int64_t count = values.count;
  if (count != 0 && count != channels && !(may_be_shared && count == 1)) {
    fail(name, " has ", count, " values; it must have ", may_be_shared ? "1 or " : "", channels,
         ", one per output channel");
  }
}

void check_activation(const EpilogueView& epilogue, int64_t channels) {
  const ActivationKind kind = epilogue.activation;
  if (static_cast<size_t>(kind) > static_cast<size_t>(ActivationKind::gelu_tanh)) {
    fail("activation is unknown: ", static_cast<int>(kind));
  }
  check_count(epilogue.slope, "slope", channels, true);
  if (kind == ActivationKind::prelu && epilogue.slope.empty() && channels > 0) {
    fail("prelu needs a slope: one for all channels, or one for each");
  }
  if (kind != ActivationKind::prelu && kind != ActivationKind::leaky_relu &&
      !epilogue.slope.empty()) {
    fail("activation ", name_of(kind), " takes no slope");
  }
  const bool bounded = epilogue.min != Activation{}.min || epilogue.max != Activation{}.max;
  if (kind != ActivationKind::clamp && bounded) {
    fail("activation ", name_of(kind), " takes no min or max");
  }
  if (kind == ActivationKind::clamp && !bounded) fail("clamp needs a min or a max");
  if (!(epilogue.min <= epilogue.max)) {
    fail("clamp has min ", epilogue.min, " and max ", epilogue.max, "; min must not exceed max");
  }
}

void check_scale(float scale, std::string_view name) {
  if (!(scale > 0) || std::isinf(scale)) {
    fail(name, " is ", scale, "; it must be positive and finite");
  }
}

// Returns the largest distance of a value of this type from the zero point.
int64_t check_zero_point(int32_t zero_point, DType dtype, std::string_view name) {
  const int least = dtype == DType::i8 ? -128 : 0;
  if (zero_point < least || zero_point > least + 255) {
    fail(name, " is ", zero_point, "; for ", dtype, " it must be from ", least, " to ",
         least + 255);
  }
  return std::max(zero_point - least, least + 255 - zero_point);
}

void check_quantization(const Product& product, const EpilogueView& quant) {
  check_count(quant.b_scale, "b_scale", product.channels, true);
  check_count(quant.b_zero_point, "b_zero_point", product.channels, true);
  check_count(quant.integer_bias, "bias", product.channels, false);
  check_scale(quant.a_scale, "a_scale");
  check_scale(quant.out_scale, "out_scale");
  // Calibration gives a channel of zeros a scale of 0.
  for (int64_t i = 0; i < quant.b_scale.count; ++i) {
    const auto scale = quant.b_scale.of_channel<float>(i);
    check_scale(scale == 0 ? 1 : scale, "b_scale");
  }
  if (is_byte(product.out)) {
    check_zero_point(quant.out_zero_point, product.out, "out_zero_point");
  } else if (quant.out_scale != 1 || quant.out_zero_point != 0) {
    fail("out_scale and out_zero_point need a uint8 or int8 output, not ", product.out);
  }
  const int64_t most_a = check_zero_point(quant.a_zero_point, product.a, "a_zero_point");
  int64_t most_b = 128;
  for (int64_t i = 0; i < quant.b_zero_point.count; ++i) {
    const auto zero_point = quant.b_zero_point.of_channel<int32_t>(i);
    most_b = std::max(most_b, check_zero_point(zero_point, DType::i8, "b_zero_point"));
  }
  int64_t room = std::numeric_limits<int32_t>::max();
  for (int64_t i = 0; i < quant.integer_bias.count; ++i) {
    const int64_t bias = quant.integer_bias.of_channel<int32_t>(i);
    room = std::min(room, std::numeric_limits<int32_t>::max() - std::abs(bias));
  }
  if (product.depth > room / (most_a * most_b)) {
    fail("a sum of ", product.depth, " terms could overflow int32; with these types, zero points ",
         "and bias the limit is ", room / (most_a * most_b));
  }
}

bool is_quantized(const EpilogueView& epilogue) {
  return epilogue.a_scale != 1 || epilogue.a_zero_point != 0 || !epilogue.b_scale.empty() ||
         !epilogue.b_zero_point.empty() || !epilogue.integer_bias.empty() ||
         epilogue.out_scale != 1 || epilogue.out_zero_point != 0;
}

}  // namespace

EpilogueView::EpilogueView(const Epilogue& epilogue)
    : bias(epilogue.bias),
      activation(epilogue.activation.kind),
      slope(epilogue.activation.slope),
      min(epilogue.activation.min),
      max(epilogue.activation.max),
      a_scale(epilogue.quant.a_scale),
      a_zero_point(epilogue.quant.a_zero_point),
      b_scale(epilogue.quant.b_scale),
      b_zero_point(epilogue.quant.b_zero_point),
      integer_bias(epilogue.quant.bias),
      out_scale(epilogue.quant.out_scale),
      out_zero_point(epilogue.quant.out_zero_point) {}

EpilogueForm::EpilogueForm(const EpilogueView& epilogue, DType a)
    : has_integer_sums(is_byte(a)),
      has_bias(!epilogue.bias.empty()),
      has_slope(epilogue.activation == ActivationKind::leaky_relu ||
                epilogue.activation == ActivationKind::prelu),
      a_zero_point(epilogue.a_zero_point) {
  for (int64_t i = 0; i < epilogue.b_zero_point.count && !has_b_zero_point; ++i) {
    has_b_zero_point = epilogue.b_zero_point.of_channel<int32_t>(i) != 0;
  }
}

EpilogueForm check_product(const Product& product, const EpilogueView& epilogue) {
  check_types(product);
  check_count(epilogue.bias, "bias", product.channels, false);
  check_activation(epilogue, product.channels);
  if (is_byte(product.a)) {
    check_quantization(product, epilogue);
  } else if (is_quantized(epilogue)) {
    fail("quant needs integer operands, not ", product.a);
  }
  if (product.out == DType::i32 &&
      (!epilogue.bias.empty() || epilogue.activation != ActivationKind::none ||
       epilogue.a_scale != 1 || !epilogue.b_scale.empty())) {
    fail(
        "an int32 output holds the exact sums, so it takes no scale, activation or "
        "floating-point bias");
  }
  return {epilogue, product.a};
}

void check_residual(const Residual& residual, const InlineView& out) {
  if (!residual) return;
  const InlineLayout& layout = residual->layout;
  if (!is_narrow_float(layout.dtype)) {
    fail<TypeError>("residual has type ", layout.dtype,
                    "; it must be float32, float16 or bfloat16");
  }
  if (out.layout.dtype == DType::i32) fail("an int32 output takes no residual");
  check_matches(layout, layout.dtype, out.layout.shape, "residual");
  if (residual->data != out.data || layout != out.layout) {
    check_disjoint(*residual, out, "residual");
  }
}

}  // namespace bandloom::detail
