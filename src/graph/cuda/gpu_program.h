// A model's plan on a GPU. A picture whose tensors would take too much memory is made in bands of
// rows, each of which recomputes the few rows that it shares with the next.
#pragma once

#include <span>

#include "graph/cuda/gpu_stage.h"
#include "graph/sizes/freedom.h"

namespace bandloom::graph {

class GpuProgram {
 public:
  /// The graph's inputs have their layouts. If `repeats` is not 1 they have a batch of one, and the
  /// stages run once for each of that many images.
  GpuProgram(Graph graph, const GpuTarget& target, int64_t repeats = 1);

  /// The views are wherever `call` takes them from, with the planned types and shapes.
  void run(gpu::Call& call, std::span<const ConstView> in, std::span<const View> out) const;
  /// For checked views that are on the GPU.
  void queue(gpu::Call& call, std::span<const InlineConstView> in,
             std::span<const InlineView> out) const;
  /// For contiguous views.
  gpu::Call::Outline outline(const gpu::Gpu& gpu) const;

  /// These two are for a program from one picture to another. The views hold just those rows.
  Range input_rows(Range output_rows) const;
  void queue_rows(gpu::Call& call, const InlineConstView& input, const InlineView& output,
                  Range output_rows) const;

  std::vector<Layout> inputs;
  std::vector<Layout> outputs;
  /// Of the model, with the shapes that its own inputs have in this program. May be null.
  std::shared_ptr<const SizeRules> size_rules;
  std::vector<Dims> model_shapes;

 private:
  /// Of each storage.
  struct Band {
    std::vector<Range> rows;
    std::vector<int64_t> offsets;
    int64_t bytes = 0;
  };

  /// Part `number` of `count`, of these rows of each output.
  Band band_of(const std::vector<Range>& rows, int64_t number, int64_t count) const;
  std::vector<Band> bands_of(const std::vector<Range>& rows, int64_t count) const;
  int64_t count_bands(const std::vector<Range>& rows) const;
  void queue_bands(gpu::Call& call, const std::vector<Band>& bands,
                   std::span<const InlineConstView> in, std::span<const InlineView> out) const;

  GpuStages parts_;
  int64_t repeats_;
  int64_t wanted_bytes_;
  std::vector<Band> bands_;
};

}  // namespace bandloom::graph
