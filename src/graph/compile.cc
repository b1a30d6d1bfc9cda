// From a graph with the shapes of its inputs to a program for the CPU.
#include "core/memory_limit.h"
#include "cpu/matmul/kernels.h"
#include "cpu/sparse/compress.h"
#include "graph/passes/passes.h"
#include "graph/program.h"
#include "graph/stream/schedule.h"

namespace bandloom::graph {

namespace {

bool is_pruned(const ConstView& matrix) {
  // Pruning to a half, or to 2:4, may round to a few zeros less.
  constexpr double kMostDensity = 0.51;
  return static_cast<double>(detail::count_nonzeros(matrix)) <=
         kMostDensity * static_cast<double>(matrix.layout.element_count());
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
    if (!target.runs_in_slabs)
      check_fits_in_memory(static_cast<double>(layout.byte_count()), "the output");
  }
  optimise(graph,
           {.multiplies_bytes = detail::has_byte_quads(target.isa), .is_better_sparse = is_pruned});
  program.stages = make_stages(graph, target);
  program.slots = make_slots(graph, program.stages);
  program.value_count = graph.values.size();
  lay_out_workspace(program);
  if (!target.runs_in_slabs)
    check_fits_in_memory(static_cast<double>(program.workspace_size()), "the workspace");
  return program;
}

}  // namespace bandloom::graph
