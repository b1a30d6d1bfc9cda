#include "graph/ops/copies.h"
#include "graph/passes/passes.h"

namespace bandloom::graph {
namespace {

struct Spelling {
  const char* op;
  const char* mode;
  /// Of the Transpose, whose input has the factor on these two axes.
  Dims order;
  std::array<int, 2> factors;
};

bool matches(const Spelling& spelling, const Dims& in, const Dims& split, const Dims& out) {
  const int64_t r = split[spelling.factors[0]];
  if (split[spelling.factors[1]] != r || split[0] != in[0] || out[0] != in[0]) return false;
  if (spelling.op == std::string_view("DepthToSpace")) {
    return split[4] == in[2] && split[5] == in[3] && out[2] == r * in[2] && out[3] == r * in[3];
  }
  return split[1] == in[1] && split[2] == out[2] && split[4] == out[3] && in[2] == r * out[2];
}

}  // namespace

void find_shuffles(Graph& graph) {
  const std::array<Spelling, 4> spellings{{{"DepthToSpace", "CRD", {0, 1, 4, 2, 5, 3}, {2, 3}},
                                           {"DepthToSpace", "DCR", {0, 3, 4, 1, 5, 2}, {1, 2}},
                                           {"SpaceToDepth", "CRD", {0, 1, 3, 5, 2, 4}, {3, 5}},
                                           {"SpaceToDepth", "DCR", {0, 3, 5, 1, 2, 4}, {3, 5}}}};
  const Uses uses(graph);
  for (Node& node : graph.nodes) {
    const Node* transpose =
        node.is("Reshape") ? uses.producer(node.inputs[0], "Transpose") : nullptr;
    const Node* first = transpose ? uses.producer(transpose->inputs[0], "Reshape") : nullptr;
    if (first == nullptr) continue;
    const Layout& in = graph.layout(first->inputs[0]);
    const Dims& split = graph.shape(first->outputs[0]);
    const Dims& out = graph.shape(node.outputs[0]);
    if (in.rank() != 4 || split.size() != 6 || out.size() != 4 || in.element_count() == 0) continue;
    const Dims order = order_of(call_of(graph, *transpose));
    for (const Spelling& spelling : spellings) {
      if (order != spelling.order || !matches(spelling, in.shape, split, out)) continue;
      node.become(spelling.op, {first->inputs[0]},
                  {{"blocksize", split[spelling.factors[0]]}, {"mode", spelling.mode}});
    }
  }
  graph.tidy();
}

}  // namespace bandloom::graph
