#include "product_support.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/element.h"

namespace bandloom::test {
namespace {

template <class T>
T of_channel(const std::vector<T>& values, int64_t channel, T if_empty) {
  return values.empty() ? if_empty : values[values.size() == 1 ? 0 : channel];
}

DType random_float_type(Random& random) {
  return random.pick({DType::f32, DType::f32, DType::f16, DType::bf16});
}

int32_t random_byte(Random& random, DType dtype) {
  return static_cast<int32_t>(random.between(0, 255) - (dtype == DType::i8 ? 128 : 0));
}

template <class Draw>
auto repeat(int64_t count, const Draw& draw) {
  std::vector<decltype(draw())> values(count);
  std::ranges::generate(values, draw);
  return values;
}

Activation random_activation(Random& random, int64_t channels) {
  Activation activation{static_cast<ActivationKind>(random.between(0, 9))};
  if (activation.kind == ActivationKind::prelu) {
    activation.slope = repeat(random.pick<int64_t>({1, channels}),
                              [&] { return static_cast<float>(random.real(-1, 1)); });
  }
  if (activation.kind == ActivationKind::clamp) {
    activation.min = -1;
    activation.max = 6;
  }
  return activation;
}

// Half a unit in the last place, or half a step.
double rounding_of(DType dtype, double value) {
  if (detail::is_integer(dtype)) return dtype == DType::i32 ? 0 : 0.5;
  if (dtype == DType::f16) return 0x1p-11 * std::abs(value) + 0x1p-25;
  return (dtype == DType::bf16 ? 0x1p-8 : 0x1p-24) * std::abs(value) + 1e-37;
}

}  // namespace

ProductTypes ProductTypes::random(Random& random) {
  if (random.one_in(3)) {
    return {random.pick({DType::u8, DType::i8}), DType::i8,
            random.pick({DType::i32, DType::i32, DType::u8, DType::i8, random_float_type(random)})};
  }
  const DType dtype = random_float_type(random);
  return {dtype, dtype, random.one_in(2) ? dtype : random_float_type(random)};
}

Epilogue random_epilogue(Random& random, const ProductTypes& types, int64_t channels) {
  Epilogue epilogue;
  Quantization& quant = epilogue.quant;
  const auto some = [&] { return random.pick<int64_t>({0, 1, channels}); };
  if (types.b == DType::i8) {
    if (!random.one_in(3)) quant.a_zero_point = random_byte(random, types.a);
    if (random.one_in(2)) {
      quant.b_zero_point = repeat(some(), [&] { return random_byte(random, DType::i8); });
    }
    quant.bias = repeat(random.pick<int64_t>({0, channels}),
                        [&] { return static_cast<int32_t>(random.between(-9999, 9999)); });
    if (types.out == DType::i32) return epilogue;
    quant.a_scale = 1e-4F;
    quant.b_scale = repeat(some(), [&] { return static_cast<float>(random.real(0.05, 0.5)); });
    if (detail::is_byte(types.out)) {
      quant.out_scale = 0.07F;
      quant.out_zero_point = random_byte(random, types.out);
    }
  }
  epilogue.bias = repeat(random.pick<int64_t>({0, channels}),
                         [&] { return static_cast<float>(random.real(-2, 2)); });
  if (!random.one_in(3)) epilogue.activation = random_activation(random, channels);
  return epilogue;
}

Layout random_matrices_layout(Random& random, DType dtype, Dims shape) {
  const size_t rank = shape.size();
  if (rank < 2 || !random.one_in(3)) return random_layout(random, dtype, shape);
  std::swap(shape[rank - 1], shape[rank - 2]);
  Layout layout = Layout::contiguous(dtype, shape);
  std::swap(layout.shape[rank - 1], layout.shape[rank - 2]);
  std::swap(layout.byte_strides[rank - 1], layout.byte_strides[rank - 2]);
  return layout;
}

void fill(Random& random, const View& view) {
  const DType dtype = view.layout.dtype;
  for_each_element(view, [&](std::byte* at) {
    detail::store_element(detail::is_byte(dtype) ? random_byte(random, dtype) : random.real(-3, 3),
                          at, dtype);
  });
}

void Sum::add(double a, double b) {
  value += a * b;
  magnitude += std::abs(a * b);
  ++terms;
}

double b_zero_point(const Epilogue& epilogue, int64_t channel) {
  return of_channel(epilogue.quant.b_zero_point, channel, 0);
}

double activate(const Activation& activation, int64_t channel, double x) {
  switch (activation.kind) {
    case ActivationKind::none:
      return x;
    case ActivationKind::relu:
      return std::max(x, 0.0);
    case ActivationKind::leaky_relu:
    case ActivationKind::prelu:
      return x < 0 ? x * of_channel(activation.slope, channel, 0.01F) : x;
    case ActivationKind::clamp:
      return std::clamp<double>(x, activation.min, activation.max);
    case ActivationKind::tanh:
      return std::tanh(x);
    case ActivationKind::sigmoid:
      return 1 / (1 + std::exp(-x));
    case ActivationKind::silu:
      return x / (1 + std::exp(-x));
    case ActivationKind::gelu:
      return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case ActivationKind::gelu_tanh:
      break;
  }
  return x / (1 + std::exp(-2 * std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

::testing::AssertionResult agrees(const ConstView& out, const std::vector<Sum>& sums,
                                  const Epilogue& epilogue, bool integer_sums,
                                  const std::vector<double>& residual, double slack) {
  const DType dtype = out.layout.dtype;
  const Quantization& quant = epilogue.quant;
  const std::vector<double> actual = values_of(out);
  for (size_t i = 0; i < actual.size(); ++i) {
    const Sum& sum = sums[i];
    const double scale = double{quant.a_scale} * of_channel(quant.b_scale, sum.channel, 1.0F);
    const double real = (sum.value + of_channel(quant.bias, sum.channel, 0)) * scale;
    const double biased = real + of_channel(epilogue.bias, sum.channel, 0.0F);
    const double active = activate(epilogue.activation, sum.channel, biased);
    double expected = active + (residual.empty() ? 0 : residual[i]);
    const double of_sum = integer_sums ? 0 : static_cast<double>(sum.terms) * sum.magnitude;
    // No activation here is steeper than 1.2.
    double bound = 1.2 * (slack + 0x1p-24 * (of_sum + 3 * std::abs(real) + std::abs(biased))) +
                   0x1p-24 * (8 * std::abs(active) + 2 * std::abs(expected)) + 2e-7;
    if (dtype == DType::i32) bound = 0;
    if (detail::is_byte(dtype)) {
      const double least = dtype == DType::i8 ? -128 : 0;
      expected = std::clamp(expected / quant.out_scale + quant.out_zero_point, least, least + 255);
      bound /= quant.out_scale;
    }
    bound += rounding_of(dtype, std::abs(expected) + bound);
    if (!(std::abs(actual[i] - expected) <= bound)) {
      return ::testing::AssertionFailure() << "element " << i << " is " << actual[i] << ", not "
                                           << expected << " within " << bound;
    }
  }
  return ::testing::AssertionSuccess();
}

RandomResidual::RandomResidual(Random& random, const View& out) {
  if (out.layout.dtype == DType::i32 || !random.one_in(4)) return;
  View view = out;
  if (detail::is_integer(out.layout.dtype) || !random.one_in(3)) {
    tensor_ = std::make_unique<Tensor>(
        random_layout(random, random_float_type(random), out.layout.shape), random.one_in(2));
    view = tensor_->view();
  }
  fill(random, view);
  view_ = view;
  values_ = values_of(view);
}

}  // namespace bandloom::test
