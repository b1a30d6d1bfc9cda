// From a chain of layers to stages.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "graph/stream/layer.h"

namespace bandloom::graph {

/// A task is one slab of one strip of one image.
struct Tiling {
  int64_t slabs = 1;
  int64_t strips = 1;
  int workers = 1;
};

/// The layers of one stage.
struct Cut {
  Range layers;
  Tiling tiling;
};

/// By the cost model. The cuts are in order, and cover the chain.
std::vector<Cut> choose_cuts(const Chain& chain, int64_t images, int max_workers);

/// For a share of the rows of one stage.
Tiling choose_tiling(const Chain& chain, int64_t images, double share, int max_workers);

std::shared_ptr<Stage> streamed_stage(Chain chain, int64_t images, const Tiling& tiling);

/// Streams what can be, and adds a value to the graph for each tensor between two streamed stages.
Stages make_stages(Graph& graph, const Target& target);

}  // namespace bandloom::graph
