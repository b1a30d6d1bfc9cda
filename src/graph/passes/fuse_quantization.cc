#include <algorithm>

#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"

namespace bandloom::graph {
namespace {

// Beyond this, a sum of products of bytes could overflow.
constexpr int64_t kMostTerms = 1 << 16;

// The dot product of bytes takes unsigned ones, and signed levels are the same 128 higher.
void make_unsigned(Graph& graph, const Uses& uses, Node& quantize) {
  const int levels = quantize.outputs[0];
  if (graph.layout(levels).dtype != DType::i8 || uses.is_output(levels)) return;
  std::vector<Node*> nodes = uses.users(levels);
  const auto dequantizes = [&](const Node* node) {
    return node->is("DequantizeLinear") && grid_of(graph, *node);
  };
  if (!std::ranges::all_of(nodes, dequantizes)) return;
  nodes.push_back(&quantize);
  for (Node* node : nodes) {
    const double zero_point = grid_of(graph, *node)->zero_point + 128;
    node->inputs.resize(3);
    node->inputs[2] = graph.add_constant(make_constant(DType::u8, {}, {zero_point}));
  }
  graph.values[levels].layout->dtype = DType::u8;
}

// A weight with other zero points is faster as floats.
bool suits_integers(const Value& weight) {
  if (!weight.quantized) return false;
  const auto& [levels, scale, zero_point, axis] = *weight.quantized;
  const DType dtype = levels->layout.dtype;
  const std::vector<double> points = zero_point ? reals_of(zero_point->view()) : std::vector{0.0};
  return (dtype == DType::i8 || dtype == DType::u8) &&
         std::ranges::count(points, dtype == DType::u8 ? 128 : 0) == std::ssize(points) &&
         (scale->count() == 1 || (scale->layout.rank() == 1 && (axis == 0 || axis == -4))) &&
         levels->count() / levels->layout.shape[0] <= kMostTerms;
}

}  // namespace

void fuse_quantization(Graph& graph, bool multiplies_bytes) {
  const Uses uses(graph);
  for (Node& node : graph.nodes) {
    if (node.is("QuantizeLinear") && grid_of(graph, node)) make_unsigned(graph, uses, node);
  }
  for (Node& node : graph.nodes) {
    if (!is_fused_conv(node)) continue;
    Fused& fused = *node.fused;
    const Node* const before = uses.producer(node.inputs[0], "DequantizeLinear");
    if (multiplies_bytes && before != nullptr && !fused.transposed &&
        suits_integers(graph.values[fused.weight])) {
      fused.in_grid = grid_of(graph, *before);
      if (fused.in_grid) node.inputs[0] = before->inputs[0];
    }
    Node* const next = uses.sole_user(node.outputs[0]);
    if (next != nullptr && next->is("QuantizeLinear")) {
      fused.out_grid = grid_of(graph, *next);
      if (fused.out_grid) take_over(node, *next);
    }
  }
  graph.tidy();
}

}  // namespace bandloom::graph
