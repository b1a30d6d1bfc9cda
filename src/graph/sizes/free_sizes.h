#pragma once

#include "graph/graph.h"
#include "graph/sizes/freedom.h"

namespace bandloom::graph {

/// Sets the channel axis of each input that is a batch of pictures.
void find_channel_axes(Graph& graph);

/// Lets a prepared graph take other sides and batches than its ports declare, as far as its nodes
/// follow. It rewrites the nodes and the ports, and says in `rules` what holds.
void free_sizes(Graph& graph, SizeRules& rules);

}  // namespace bandloom::graph
