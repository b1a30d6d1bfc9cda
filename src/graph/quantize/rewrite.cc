#include "graph/quantize/rewrite.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "graph/ops/operator.h"

namespace bandloom::graph {
namespace {

constexpr double kTopLevel = 127;
constexpr double kLargestBiasLevel = 1 << 30;

// Neighbouring pixels are much alike, so the sum of a kernel's errors counts for more than each of
// them. The weights nearest to a tie are rounded the other way until that sum is under half a
// level.
void round_keeping_sum(std::span<double> kernel) {
  std::vector<double> errors;
  double total = 0;
  for (double& weight : kernel) {
    total += errors.emplace_back(std::nearbyint(weight) - weight);
    weight = std::nearbyint(weight);
  }
  while (std::abs(total) > 0.5) {
    const double step = total > 0 ? 1 : -1;
    const auto worst =
        std::ranges::max_element(errors, {}, [&](double error) { return step * error; });
    double& weight = kernel[worst - errors.begin()];
    weight = std::clamp(weight - step, -kTopLevel, kTopLevel);
    *worst -= step;
    total -= step;
  }
}

int add_dequantize(Graph& graph, const ConstantPtr& levels, const ConstantPtr& scales) {
  const ConstantPtr zeros = make_constant(levels->layout.dtype, scales->layout.shape,
                                          std::vector<double>(scales->count()));
  return graph.add_node(
      "DequantizeLinear",
      {graph.add_constant(levels), graph.add_constant(scales), graph.add_constant(zeros)},
      {{"axis", int64_t{0}}});
}

}  // namespace

bool can_quantize(const Graph& graph, const Node& node) {
  const Constant* const weight = node.is("Conv") ? graph.constant(node, 1) : nullptr;
  return weight != nullptr && weight->layout.rank() == 4 && weight->count() > 0 &&
         (!node.has_input(2) || graph.constant(node, 2) != nullptr);
}

QuantizedLayer quantize_layer(const Graph& graph, size_t node, Grid input) {
  const Constant& weight = *graph.constant(graph.nodes[node], 1);
  const Constant* const bias = graph.constant(graph.nodes[node], 2);
  const Dims& shape = weight.layout.shape;
  const int64_t per_channel = product(shape, 1, 4);
  const int64_t taps = product(shape, 2, 4);
  std::vector<double> levels = reals_of(weight.view());
  std::vector<double> biases =
      bias == nullptr ? std::vector<double>(shape[0]) : reals_of(bias->view());
  std::vector<double> scales;
  std::vector<double> bias_scales;
  for (int64_t channel = 0; channel < shape[0]; ++channel) {
    const std::span<double> own = std::span(levels).subspan(channel * per_channel, per_channel);
    double scale = std::max(std::abs(biases[channel]) / input.scale / kLargestBiasLevel, 1e-20);
    for (const double value : own) scale = std::max(scale, std::abs(value) / kTopLevel);
    scale = scales.emplace_back(static_cast<float>(scale));
    for (double& value : own) value = std::clamp(value / scale, -kTopLevel, kTopLevel);
    for (int64_t at = 0; at < per_channel; at += taps) round_keeping_sum(own.subspan(at, taps));
    biases[channel] =
        std::nearbyint(biases[channel] / bias_scales.emplace_back(scale * input.scale));
  }
  QuantizedLayer layer{node, input, make_constant(DType::i8, shape, levels),
                       make_constant(DType::f32, {shape[0]}, scales)};
  if (bias == nullptr) return layer;
  layer.bias_levels = make_constant(DType::i32, {shape[0]}, biases);
  layer.bias_scales = make_constant(DType::f32, {shape[0]}, bias_scales);
  return layer;
}

Graph with_layers(Graph graph, std::span<const QuantizedLayer> layers) {
  std::map<int, int> rounded;
  for (const QuantizedLayer& layer : layers) {
    std::vector<int>& inputs = graph.nodes[layer.node].inputs;
    if (!rounded.contains(inputs[0])) {
      const int scale = graph.add_constant(make_constant(DType::f32, {}, {layer.input.scale}));
      const int zero_point = graph.add_constant(
          make_constant(DType::u8, {}, {static_cast<double>(layer.input.zero_point)}));
      const int levels = graph.add_node("QuantizeLinear", {inputs[0], scale, zero_point});
      rounded[inputs[0]] = graph.add_node("DequantizeLinear", {levels, scale, zero_point});
    }
    inputs[0] = rounded[inputs[0]];
    inputs[1] = add_dequantize(graph, layer.levels, layer.scales);
    if (layer.bias_levels) inputs[2] = add_dequantize(graph, layer.bias_levels, layer.bias_scales);
  }
  graph.tidy();
  return graph;
}

}  // namespace bandloom::graph
