#include "graph/fused.h"
#include "graph/passes/passes.h"

namespace bandloom::graph {

void route_sparse(Graph& graph, bool (*is_better_sparse)(const ConstView& matrix)) {
  for (const Node& node : graph.nodes) {
    if (!node.fused || is_fused_conv(node)) continue;
    node.fused->is_sparse = is_better_sparse(graph.constant(node.fused->weight)->view());
  }
}

}  // namespace bandloom::graph
