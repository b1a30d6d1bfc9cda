#pragma once

#include <span>

#include "bandloom/quantize.h"
#include "graph/graph.h"

namespace bandloom::graph {

/// Rewrites a prepared graph.
QuantizeReport quantize(Graph& graph, std::span<const std::vector<ConstView>> samples,
                        const QuantizeOptions& options);

}  // namespace bandloom::graph
