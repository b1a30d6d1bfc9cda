// From a graph with the shapes of its inputs to a program.
#include <algorithm>
#include <set>

#include "core/memory_limit.h"
#include "graph/passes/passes.h"
#include "graph/program.h"
#include "graph/stream/schedule.h"
#include "matmul/kernels.h"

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

Program compile(Graph graph, const Target& target) {
  Program program;
  program.isa = target.isa;
  program.max_workers = target.max_workers;
  fold_constants(graph);
  for (const int value : graph.inputs) program.inputs.push_back(graph.layout(value));
  for (const int value : graph.outputs) program.outputs.push_back(graph.layout(value));
  for (const Layout& layout : program.outputs) {
    if (!target.runs_in_bands)
      check_fits_in_memory(static_cast<double>(layout.byte_count()), "the output");
  }
  find_shuffles(graph);
  keep_one_layout(graph);
  find_prelus(graph);
  find_curves(graph);
  fuse_convs(graph);
  fuse_quantization(graph, detail::has_byte_quads(target.isa));
  fuse_matmuls(graph);
  route_sparse(graph);
  give_outputs_nodes(graph);
  program.stages = make_stages(graph, target);
  program.slots = make_slots(graph, program.stages);
  program.value_count = graph.values.size();
  lay_out_workspace(program);
  if (!target.runs_in_bands)
    check_fits_in_memory(static_cast<double>(program.workspace_size()), "the workspace");
  return program;
}

}  // namespace bandloom::graph
