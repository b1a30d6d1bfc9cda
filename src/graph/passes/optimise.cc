#include <set>

#include "graph/passes/passes.h"

namespace bandloom::graph {
namespace {

// An output that is an input, a constant or another output needs a node to write it.
void give_outputs_nodes(Graph& graph) {
  const Uses uses(graph);
  std::set<int> seen;
  for (int& value : graph.outputs) {
    if (uses.producer(value) != nullptr && seen.insert(value).second) continue;
    value = graph.add_node("Identity", {value}, {}, graph.layout(value));
  }
}

}  // namespace

void optimise(Graph& graph, const Abilities& back_end) {
  find_assignments(graph);
  find_products(graph);
  spell_out_norms(graph);
  merge_reshapes(graph);
  find_repeats(graph);
  find_shuffles(graph);
  keep_one_layout(graph);
  find_prelus(graph);
  find_curves(graph);
  find_layer_norms(graph);
  pool_before_sums(graph);
  fuse_convs(graph);
  fuse_quantization(graph, back_end.multiplies_bytes);
  fuse_matmuls(graph);
  if (back_end.is_better_sparse != nullptr) route_sparse(graph, back_end.is_better_sparse);
  give_outputs_nodes(graph);
}

}  // namespace bandloom::graph
