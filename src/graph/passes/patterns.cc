#include "graph/passes/patterns.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/ops/elementwise.h"

namespace bandloom::graph {
namespace {

using Floats = std::vector<float>;

struct Affine {
  Floats gain;
  Floats bias;
};

bool all_finite(const Floats& values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

std::optional<Affine> batch_norm_of(const Graph& graph, const Node& node) {
  std::vector<Floats> parts;
  for (const size_t i : {1, 2, 3, 4}) {
    if (graph.constant(node, i) == nullptr) return std::nullopt;
    parts.push_back(floats_of(graph.constant(node, i)->view()));
  }
  Affine affine{parts[0], parts[1]};
  for (size_t i = 0; i < affine.gain.size(); ++i) {
    affine.gain[i] /= std::sqrt(parts[3][i] + node.get("epsilon", 1e-5F));
    affine.bias[i] -= affine.gain[i] * parts[2][i];
  }
  return affine;
}

std::optional<Affine> affine_of(const Graph& graph, const Node& node, int x, int axis) {
  if (node.is("BatchNormalization")) return axis == 1 ? batch_norm_of(graph, node) : std::nullopt;
  if (node.inputs.size() != 2) return std::nullopt;
  auto values = along_channels(graph, other_input(node, x), graph.shape(x), axis);
  if (!values) return std::nullopt;
  const auto all = [&](float value) { return Floats(values->size(), value); };
  const bool is_first = node.inputs[0] == x;
  if (node.is("Add")) return Affine{all(1), *values};
  if (node.is("Mul")) return Affine{*values, all(0)};
  if (node.is("Sub") && !is_first) return Affine{all(-1), *values};
  if (!is_first || (!node.is("Sub") && !node.is("Div"))) return std::nullopt;
  for (float& value : *values) value = node.is("Sub") ? -value : 1 / value;
  return node.is("Sub") ? Affine{all(1), *values} : Affine{*values, all(0)};
}

// From the channels of the result to those of the weight.
Floats before_shuffle(const Fused& fused, const Floats& values) {
  if (values.size() == 1) return Floats(fused.channels, values[0]);
  const int64_t block = fused.shuffle.factor * fused.shuffle.factor;
  Floats spread(fused.channels);
  for (int64_t i = 0; i < fused.channels; ++i) {
    spread[i] = values[fused.shuffle.order == ShuffleOrder::crd ? i / block : i % values.size()];
  }
  return spread;
}

std::optional<Activation> clamp_of(const Graph& graph, const Node& node) {
  Activation clamp{ActivationKind::clamp};
  for (const size_t i : {1, 2}) {
    if (!node.has_input(i)) continue;
    const Constant* const bound = graph.constant(node, i);
    if (bound == nullptr || bound->count() != 1) return std::nullopt;
    (i == 1 ? clamp.min : clamp.max) = floats_of(bound->view())[0];
  }
  const bool is_bounded = std::isfinite(clamp.min) || std::isfinite(clamp.max);
  return clamp.min <= clamp.max && is_bounded ? std::optional(clamp) : std::nullopt;
}

}  // namespace

std::optional<float> scalar_of(const Graph& graph, int value) {
  const Constant* const constant = graph.constant(value);
  if (constant == nullptr || constant->count() != 1 || constant->layout.dtype != DType::f32) {
    return std::nullopt;
  }
  const float scalar = *constant->as<float>();
  return std::isfinite(scalar) ? std::optional(scalar) : std::nullopt;
}

std::optional<Floats> along_channels(const Graph& graph, int value, const Dims& shape, int axis) {
  const Constant* const constant = graph.constant(value);
  if (constant == nullptr || constant->layout.dtype != DType::f32) return std::nullopt;
  const int64_t own_axis = axis + constant->layout.rank() - std::ssize(shape);
  const int64_t count = constant->count();
  if (own_axis > axis || (count != 1 && (own_axis < 0 || count != shape[axis] ||
                                         count != constant->layout.shape[own_axis]))) {
    return std::nullopt;
  }
  Floats values = floats_of(constant->view());
  values.resize(shape[axis], count == 1 ? *constant->as<float>() : 0);
  return all_finite(values) ? std::optional(values) : std::nullopt;
}

int other_input(const Node& node, int value) {
  return node.inputs[node.inputs[0] == value ? 1 : 0];
}

std::optional<Activation> activation_of(const Graph& graph, const Node& node, int axis) {
  using enum ActivationKind;
  const std::optional<Formula> formula = formula_of(node);
  if (!formula) return std::nullopt;
  const auto setting = static_cast<float>(formula->settings[0]);
  if (node.is("Relu")) return Activation{relu};
  if (node.is("LeakyRelu")) return Activation{leaky_relu, {setting}};
  if (node.is("Tanh")) return Activation{tanh};
  if (node.is("Sigmoid")) return Activation{sigmoid};
  if (node.is("Swish") && setting == 1) return Activation{silu};
  if (node.is("Gelu")) return Activation{setting != 0 ? gelu_tanh : gelu};
  if (node.is("Clip")) return clamp_of(graph, node);
  if (!node.is("PRelu")) return std::nullopt;
  const auto slopes = along_channels(graph, node.inputs[1], graph.shape(node.inputs[0]), axis);
  return slopes ? std::optional(Activation{prelu, *slopes}) : std::nullopt;
}

bool absorb_pointwise(const Graph& graph, Node& product, Node& next, int axis) {
  Fused& fused = *product.fused;
  const int x = product.outputs[0];
  if (fused.activation.kind != ActivationKind::none) return false;
  if (std::optional<Activation> activation = activation_of(graph, next, axis)) {
    fused.activation = *std::move(activation);
    if (!fused.activation.slope.empty()) {
      fused.activation.slope = before_shuffle(fused, fused.activation.slope);
    }
  } else if (const std::optional<Affine> affine = affine_of(graph, next, x, axis)) {
    if (!all_finite(affine->gain) || !all_finite(affine->bias)) return false;
    const Floats gain = before_shuffle(fused, affine->gain);
    const Floats bias = before_shuffle(fused, affine->bias);
    fused.gain.resize(fused.channels, 1);
    fused.bias.resize(fused.channels, 0);
    for (int64_t i = 0; i < fused.channels; ++i) {
      fused.gain[i] *= gain[i];
      fused.bias[i] = fused.bias[i] * gain[i] + bias[i];
    }
  } else {
    return false;
  }
  take_over(product, next);
  return true;
}

void take_over(Node& product, Node& next) {
  product.fused->label += " + " + next.op;
  product.outputs = std::exchange(next.outputs, {});
}

}  // namespace bandloom::graph
