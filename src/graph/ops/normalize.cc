// Normalisations, as a few passes over the output.
#include <cmath>

#include "core/element.h"
#include "graph/ops/broadcast.h"
#include "graph/ops/reduce.h"

namespace bandloom::graph {
namespace {

Layouts same_floats(const Call& call) {
  if (detail::is_integer(call.dtype())) fail<TypeError>("its input has type ", call.dtype());
  return {call.in[0].layout};
}

Layouts infer_per_channel(const Call& call) {
  if (call.node.integer("training_mode", 0) != 0) fail("training mode is not supported");
  for (size_t i = 1; i < call.in.size(); ++i) {
    if (call.rank() < 2 || call.shape(i) != Dims{call.shape()[1]}) {
      fail("shape ", call.shape(i), " is not one value per channel of ", call.shape());
    }
  }
  return same_floats(call);
}

ConstView per_channel(const Call& call, size_t input) {
  return along_axis(call.in[input], 1, call.rank());
}

void standardize(const Call& call, const ConstView& mean, const ConstView& variance) {
  const double epsilon = call.node.get("epsilon", 1e-5F);
  map_elements<double>(
      {call.in[0], mean, variance}, call.out[0],
      [&](double x, double m, double v) { return (x - m) / std::sqrt(v + epsilon); });
}

void standardize_over(const Call& call, int first_axis) {
  Dims axes = all_axes(call.rank());
  axes.erase(axes.begin(), axes.begin() + first_axis);
  const Constant mean = reduce(call.in[0], axes, Reduction::mean);
  map_elements<double>({call.in[0], mean.view(), scalar_view(kZero)}, call.out[0],
                       [](double x, double m, double) { return (x - m) * (x - m); });
  standardize(call, mean.view(), reduce(call.out[0], axes, Reduction::mean).view());
}

void scale_and_shift(const Call& call, const ConstView& scale, const ConstView& shift) {
  map_elements<double>({call.out[0], scale, shift}, call.out[0],
                       [](double x, double a, double b) { return x * a + b; });
}

void evaluate_batch(const Call& call) {
  standardize(call, per_channel(call, 3), per_channel(call, 4));
  scale_and_shift(call, per_channel(call, 1), per_channel(call, 2));
}

void evaluate_instance(const Call& call) {
  standardize_over(call, 2);
  scale_and_shift(call, per_channel(call, 1), per_channel(call, 2));
}

int softmax_axis(const Call& call) {
  return checked_axis(call.node.integer("axis", -1), call.rank());
}

void evaluate_softmax(const Call& call) {
  const Dims axes{softmax_axis(call)};
  const View& out = call.out[0];
  map_elements<double>(
      {call.in[0], reduce(call.in[0], axes, Reduction::max).view(), scalar_view(kZero)}, out,
      [](double x, double most, double) { return std::exp(x - most); });
  map_elements<double>({out, reduce(out, axes, Reduction::sum).view(), scalar_view(kZero)}, out,
                       [](double x, double total, double) { return x / total; });
}

}  // namespace

std::span<const Operator> normalize_operators() {
  static constexpr std::array kOperators{
      Operator{"BatchNormalization", 5, 5, infer_per_channel, evaluate_batch},
      Operator{"InstanceNormalization", 3, 3, infer_per_channel, evaluate_instance},
      Operator{"Softmax", 1, 1,
               [](const Call& call) {
                 softmax_axis(call);
                 return same_floats(call);
               },
               evaluate_softmax},
  };
  return kOperators;
}

}  // namespace bandloom::graph
