// Puts QuantizeLinear and DequantizeLinear before convolutions.
#pragma once

#include <span>

#include "graph/ops/quantization.h"

namespace bandloom::graph {

struct QuantizedLayer {
  size_t node = 0;
  Grid input;
  ConstantPtr levels;
  ConstantPtr scales;
  /// Null if the node has no bias.
  ConstantPtr bias_levels = {};
  ConstantPtr bias_scales = {};
};

/// A 2-D convolution of f32 with constant weights.
bool can_quantize(const Graph& graph, const Node& node);
/// With int8 weights and a scale for each output channel.
QuantizedLayer quantize_layer(const Graph& graph, size_t node, Grid input);
Graph with_layers(Graph graph, std::span<const QuantizedLayer> layers);

}  // namespace bandloom::graph
