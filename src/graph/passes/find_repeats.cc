#include "graph/fused.h"
#include "graph/passes/passes.h"

namespace bandloom::graph {

void find_repeats(Graph& graph) {
  const Uses uses(graph);
  for (Node& node : graph.nodes) {
    const Node* const repeat = node.is("Reshape") ? uses.producer(node.inputs[0]) : nullptr;
    if (repeat == nullptr || (!repeat->is("Tile") && !repeat->is("Expand"))) continue;
    const Node* const first = uses.producer(repeat->inputs[0], "Reshape");
    if (first == nullptr || !is_picture(graph.layout(node.outputs[0]))) continue;
    const Dims& in = graph.shape(first->inputs[0]);
    const Dims& out = graph.shape(node.outputs[0]);
    if (in.size() != 4 || out != Dims{in[0], out[1], in[2], in[3]}) continue;
    const int64_t times = out[1] / in[1];
    if (graph.shape(first->outputs[0]) != Dims{in[0], in[1], 1, in[2], in[3]} ||
        graph.shape(repeat->outputs[0]) != Dims{in[0], in[1], times, in[2], in[3]}) {
      continue;
    }
    Dims channels(out[1]);
    for (int64_t i = 0; i < out[1]; ++i) channels[i] = i / times;
    node.become("Gather", {first->inputs[0], graph.add_constant(make_constant(channels))},
                {{"axis", int64_t{1}}});
  }
  graph.tidy();
}

}  // namespace bandloom::graph
