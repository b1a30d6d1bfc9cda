#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"

namespace bandloom::graph {
namespace {

bool start_fusing_matmul(const Graph& graph, Node& node) {
  if (!node.is("MatMul") && !node.is("Gemm")) return false;
  const Constant* const weight = graph.constant(node, 1);
  if (weight == nullptr || weight->layout.rank() != 2 || weight->count() == 0 ||
      node.integer("transA", 0) != 0) {
    return false;
  }
  const Dims& shape = graph.shape(node.outputs[0]);
  Fused fused{.weight = node.inputs[1], .channels = shape.back(), .label = node.op};
  if (node.is("Gemm")) {
    fused.transposed = node.integer("transB", 0) != 0;
    fused.gain.assign(fused.channels, node.get("alpha", 1.0F));
  }
  if (node.has_input(2)) {
    const auto bias =
        along_channels(graph, node.inputs[2], shape, static_cast<int>(shape.size()) - 1);
    if (!bias) return false;
    for (const float value : *bias) fused.bias.push_back(value * node.get("beta", 1.0F));
  }
  node.inputs.resize(1);
  node.fused = std::make_shared<Fused>(std::move(fused));
  return true;
}

}  // namespace

void fuse_matmuls(Graph& graph) {
  const Uses uses(graph);
  for (Node& node : graph.nodes) {
    if (!start_fusing_matmul(graph, node)) continue;
    const int axis = graph.layout(node.outputs[0]).rank() - 1;
    for (Node* next = uses.sole_user(node.outputs[0]);
         next != nullptr && absorb_pointwise(graph, node, *next, axis);) {
      next = uses.sole_user(node.outputs[0]);
    }
  }
  graph.tidy();
}

}  // namespace bandloom::graph
