#include "graph/ops/copies.h"
#include "graph/passes/passes.h"

namespace bandloom::graph {
namespace {

bool is_idle(const Graph& graph, const Node& node) {
  if (!node.is("Slice") && !node.is("Pad") && !node.is("Concat") && !node.is("Tile")) return false;
  const Call call = call_of(graph, node);
  if (call.shape() != graph.shape(node.outputs[0])) return false;
  if (node.is("Slice")) return slicing_of(call).step == Dims(call.rank(), 1);
  return !node.is("Pad") || padding_of(call).before == Dims(call.rank(), 0);
}

}  // namespace

void merge_reshapes(Graph& graph) {
  const Uses uses(graph);
  for (Node& node : graph.nodes) {
    if (!only_reshapes(node) && !is_idle(graph, node)) continue;
    int source = node.inputs[0];
    const Node* const before = uses.producer(source);
    if (before != nullptr && only_reshapes(*before)) source = before->inputs[0];
    const Dims& shape = graph.shape(node.outputs[0]);
    if (shape == graph.shape(source)) {
      node.become("Identity", {source});
    } else {
      node.become("Reshape", {source, graph.add_constant(make_constant(shape))},
                  {{"allowzero", int64_t{1}}});
    }
  }
  graph.tidy();
}

}  // namespace bandloom::graph
