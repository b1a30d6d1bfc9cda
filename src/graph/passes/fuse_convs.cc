#include <algorithm>

#include "graph/ops/copies.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"

namespace bandloom::graph {
namespace {

// A transposed convolution has the square of its stride for each channel.
constexpr int64_t kMostTransposedStride = 16;

bool start_fusing_conv(const Graph& graph, Node& node) {
  const bool transposed = node.is("ConvTranspose");
  if ((!node.is("Conv") && !transposed) || graph.constant(node, 1) == nullptr ||
      (node.has_input(2) && graph.constant(node, 2) == nullptr) ||
      !is_picture(graph.layout(node.inputs[0])) || !is_picture(graph.layout(node.outputs[0]))) {
    return false;
  }
  const std::vector<WindowAxis> window = window_of(call_of(graph, node));
  Fused fused{.weight = node.inputs[1],
              .channels = graph.shape(node.outputs[0])[1],
              .transposed = transposed,
              .label = node.op,
              .window = {window[0], window[1]},
              .groups = node.integer("group", 1)};
  const auto is_unusual = [](const WindowAxis& axis) {
    return axis.dilation != 1 || axis.stride > kMostTransposedStride;
  };
  if (transposed && (fused.groups != 1 || std::ranges::any_of(window, is_unusual))) return false;
  if (node.has_input(2)) fused.bias = floats_of(graph.constant(node, 2)->view());
  node.inputs.resize(1);
  node.fused = std::make_shared<Fused>(std::move(fused));
  return true;
}

void absorb_pad(const Graph& graph, Node& conv, const Node& pad) {
  Fused& fused = *conv.fused;
  const Padding padding = padding_of(call_of(graph, pad));
  const bool pads_zeros = padding.mode == PaddingMode::zeros;
  const auto pads_itself = [](const WindowAxis& axis) { return axis.before + axis.after != 0; };
  if (fused.transposed || padding.mode == PaddingMode::circular ||
      !is_picture(graph.layout(pad.inputs[0])) ||
      (pads_zeros ? pad.has_input(2) && scalar_of(graph, pad.inputs[2]) != 0.0F
                  : std::ranges::any_of(fused.window, pads_itself))) {
    return;
  }
  for (const Dims* side : {&padding.before, &padding.after}) {
    if ((*side)[0] != 0 || (*side)[1] != 0 || std::ranges::min(*side) < 0) return;
  }
  for (const int axis : {0, 1}) {
    fused.window[axis].before += padding.before[2 + axis];
    fused.window[axis].after += padding.after[2 + axis];
  }
  fused.padding_mode = padding.mode;
  fused.label = "Pad + " + fused.label;
  conv.inputs[0] = pad.inputs[0];
}

// Returns whether more may follow.
bool absorb(const Graph& graph, Node& conv, Node& next) {
  if (absorb_pointwise(graph, conv, next, 1)) return true;
  Fused& fused = *conv.fused;
  if (fused.transposed || fused.shuffle.factor != 1) return false;
  if (next.is("DepthToSpace") && fused.groups == 1 && is_picture(graph.layout(next.outputs[0]))) {
    fused.shuffle = shuffle_of(next);
    take_over(conv, next);
    return true;
  }
  if (!next.is("Add")) return false;
  const int residual = other_input(next, conv.outputs[0]);
  if (graph.layout(residual) == graph.layout(conv.outputs[0])) {
    conv.inputs.push_back(residual);
    take_over(conv, next);
  }
  return false;
}

}  // namespace

void fuse_convs(Graph& graph) {
  const Uses uses(graph);
  // From the end, so that of two branches the later one adds the other.
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!start_fusing_conv(graph, *node)) continue;
    if (const Node* pad = uses.producer(node->inputs[0], "Pad")) absorb_pad(graph, *node, *pad);
    for (Node* next = uses.sole_user(node->outputs[0]);
         next != nullptr && !next->outputs.empty() && absorb(graph, *node, *next);) {
      next = uses.sole_user(node->outputs[0]);
    }
  }
  graph.tidy();
}

}  // namespace bandloom::graph
