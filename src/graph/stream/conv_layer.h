// Runs a method of the convolution operator on rows that other layers hold.
#pragma once

#include <functional>
#include <memory>

#include "cpu/conv/driver.h"
#include "graph/stream/layer.h"

namespace bandloom::graph {

/// Gives the weight as a method multiplies it.
using Packer = std::function<std::shared_ptr<const Buffer>(const detail::ConvMethod&)>;

/// The second input, if there is one, is a residual of f32.
class ConvLayer final : public Layer {
 public:
  /// Winograd's tiles start `tile_phase` pixels before the picture.
  ConvLayer(const detail::WindowProduct& problem, const Packer& pack, const Epilogue& epilogue,
            const Plane& output, int64_t tile_phase);

  const detail::RowFormat& format() const { return method_->format(); }

  Range reach(size_t input, int axis, Range outputs) const override;
  int64_t scratch_size(Range columns) const override;
  void run(const Step& step) const override;

 private:
  Range whole_tiles(Range outputs) const;
  void run_batch(const Step& step, Range rows, Range pixels) const;

  std::unique_ptr<const detail::ConvMethod> method_;
  std::shared_ptr<const Buffer> weights_;
  Buffer tables_;
  detail::ConvOperands operands_;
  std::array<detail::SlidingWindow, 2> window_;
  detail::Converter add_residual_;
  int64_t residual_stride_;
  bool has_room_;
  int64_t batch_pixels_ = 0;
  detail::ConvDriver driver_;
  int64_t scratch_bytes_ = 0;
};

}  // namespace bandloom::graph
