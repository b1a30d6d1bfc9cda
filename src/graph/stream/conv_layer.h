// Runs a method of the convolution operator on rows that other layers hold.
#pragma once

#include <memory>

#include "conv/method.h"
#include "graph/stream/layer.h"

namespace bandloom::graph {

/// A weight in the form that a layer multiplies, and its packings.
struct ConvWeights {
  explicit ConvWeights(ConstantPtr values) : kept(std::move(values)), store(kept->view(), false) {}

  ConstantPtr kept;
  detail::WeightStore store;
};

/// The second input, if there is one, is a residual of f32.
class ConvLayer final : public Layer {
 public:
  /// Winograd's tiles start `tile_phase` pixels before the picture.
  ConvLayer(const detail::ConvProblem& problem, std::shared_ptr<const ConvWeights> weights,
            const Plane& output, int64_t tile_phase);

  const detail::RowFormat& format() const { return method_->format(); }

  Range reach(size_t input, int axis, Range outputs) const override;
  int64_t scratch_size(Range columns) const override;
  void run(const Step& step) const override;

 private:
  // In a step's scratch.
  struct Offsets {
    int64_t out_rows, staging, method, end;
  };

  Range whole_tiles(Range outputs) const;
  void run_batch(const Step& step, Range rows, Range pixels) const;
  void find_taps(const Step& step, Range rows, int64_t x, const std::byte** taps) const;

  std::shared_ptr<const ConvWeights> weights_;
  std::unique_ptr<const detail::ConvMethod> method_;
  std::array<detail::SlidingWindow, 2> window_;
  detail::Converter add_residual_;
  int64_t residual_stride_;
  bool has_room_;
  int64_t batch_pixels_ = 0;
  int64_t staging_stride_ = 0;
  Offsets offsets_{};
};

}  // namespace bandloom::graph
