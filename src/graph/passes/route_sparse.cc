#include "graph/fused.h"
#include "graph/passes/passes.h"
#include "sparse/csr.h"

namespace bandloom::graph {

void route_sparse(Graph& graph) {
  // Pruning to a half, or to 2:4, may round to a few zeros less.
  constexpr double kMostDensity = 0.51;
  for (const Node& node : graph.nodes) {
    if (!node.fused || is_fused_conv(node)) continue;
    const Constant& weight = *graph.constant(node.fused->weight);
    node.fused->is_sparse = static_cast<double>(detail::count_nonzeros(weight.view())) <=
                            kMostDensity * static_cast<double>(weight.count());
  }
}

}  // namespace bandloom::graph
