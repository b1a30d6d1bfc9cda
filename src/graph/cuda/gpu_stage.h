// A model on a GPU is a list of stages, each of which makes some rows of one tensor.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cuda/call.h"
#include "graph/graph.h"
#include "graph/weight_cache.h"

namespace bandloom::graph {

using detail::InlineConstView;
using detail::InlineLayout;
using detail::InlineView;

inline constexpr int kRows = 2;

/// The memory of an (N, C, H, W) tensor.
struct Storage {
  enum class Home : uint8_t { input, output, constant, arena };

  Home home = Home::arena;
  InlineLayout layout;  ///< as if it were whole
  size_t number = 0;    ///< of an input or an output
  /// Axis i is this axis of the caller's output, which saves a model for channels last a
  /// transposition.
  Dims order = {0, 1, 2, 3};
  std::shared_ptr<const gpu::Tables> constant = {};
};

/// A value, as a view of a storage.
struct GpuTensor {
  int storage = 0;
  InlineLayout layout;  ///< with the strides that it would have if the storage were whole
  /// Its row r is the storage's row r plus this. Without it, any of its rows needs them all.
  std::optional<int64_t> row_shift = 0;
  std::function<InlineView(InlineView)> view_of = [](InlineView whole) { return whole; };
};

/// Views index from the origin, although only some of their rows are in memory.
struct GpuStage {
  struct Read {
    GpuTensor tensor;
    std::function<Range(Range)> rows;  ///< that some rows of the result need
  };

  std::string label;
  std::vector<Read> reads;
  GpuTensor result;
  std::function<void(gpu::Call&, const std::vector<InlineView>& reads, const InlineView& result,
                     Range rows)>
      queue;
  int64_t row_multiple = 1;  ///< it makes its rows in blocks of this many
};

struct GpuStages {
  std::vector<Storage> storages;
  std::vector<GpuStage> stages;
  std::vector<int> outputs;  ///< their storages
};

struct GpuTarget {
  const gpu::Gpu& gpu;
  Precision precision;
  WeightCache& weights;
};

inline DType type_of_products(Precision precision) {
  return precision == Precision::f16    ? DType::f16
         : precision == Precision::bf16 ? DType::bf16
                                        : DType::f32;
}

/// Runs the passes, for a graph whose inputs have their layouts. Throws an UnsupportedError that
/// lists each node that a GPU cannot run.
void optimise_for_gpu(Graph& graph);
GpuStages make_gpu_stages(Graph& graph, const GpuTarget& target);

inline InlineView rows_in(InlineView view, Range rows) {
  view.data = static_cast<std::byte*>(view.data) + rows.begin * view.layout.byte_strides[kRows];
  view.layout.shape[kRows] = rows.size();
  return view;
}

}  // namespace bandloom::graph
