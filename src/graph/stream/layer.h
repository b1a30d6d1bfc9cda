// The steps that rows flow through. Each layer makes one plane from those of earlier layers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/stage.h"
#include "ops/conv/geometry.h"

namespace bandloom::graph {

inline constexpr int kDown = 0;
inline constexpr int kAcross = 1;

/// What a reader finds beyond the picture.
struct Margin {
  PaddingMode mode = PaddingMode::zeros;
  uint32_t fill = 0;  ///< for `zeros`: the bytes that repeat

  bool operator==(const Margin&) const = default;
};

/// A picture that exists only as a few rows at a time, with interleaved channels. A pixel may have
/// unused bytes after them, which hold anything.
struct Plane {
  HeightWidth size{};
  int64_t channels = 0;
  DType dtype = DType::f32;
  int64_t pixel_bytes = 0;
  /// Empty while nothing reads there.
  std::optional<Margin> margin = {};

  /// Pixels of a few channels are gapless, and others take whole vectors of sums.
  static Plane of(Isa isa, HeightWidth size, int64_t channels, DType dtype);
  static Plane of(Isa isa, const Layout& picture) {
    return of(isa, {picture.shape[2], picture.shape[3]}, picture.shape[1], picture.dtype);
  }

  bool is_gapless() const { return pixel_bytes == channels * size_of(dtype); }
  /// Maps indices in the margin to those in the picture.
  detail::SlidingWindow edges(int axis) const;
};

/// Around each row, a layer may read and overwrite this many pixels, and these bytes after them.
inline constexpr int64_t kSlackPixels = 4;
inline constexpr int64_t kSlackBytes = 2048;

/// The rows of a plane that a worker holds.
struct Ring {
  std::byte** rows = nullptr;  ///< row y is at `y & mask`
  int64_t mask = 0;
  int64_t first_column = 0;
  int64_t pixel_bytes = 0;
  detail::SlidingWindow down;
  std::byte* constant_row = nullptr;

  std::byte* at(int64_t y, int64_t x) const {
    if (y < 0 || y >= down.size) y = down.source(y);
    return (y < 0 ? constant_row : rows[y & mask]) + (x - first_column) * pixel_bytes;
  }
};

/// The pixels that a layer is to make.
struct Step {
  Tensors tensors;
  int64_t image = 0;
  Range rows;
  Range columns;
  const Ring* rings = nullptr;
  std::span<const int> inputs;
  const Ring* output = nullptr;
  std::byte* state = nullptr;    ///< the layer's own, from `begin` to `end`
  std::byte* scratch = nullptr;  ///< for this step
  std::byte* spare = nullptr;    ///< a row that nobody needs

  const std::byte* in(size_t input, int64_t y, int64_t x) const {
    return rings[inputs[input]].at(y, x);
  }
  std::byte* out(int64_t y, int64_t x) const { return output->at(y, x); }
};

/// A pixel's bits do not depend on the step that makes it.
class Layer {
 public:
  virtual ~Layer() = default;

  /// The indices of an input that some outputs need, margins included. `outputs` is not empty.
  virtual Range reach(size_t /*input*/, int /*axis*/, Range outputs) const { return outputs; }
  virtual int64_t state_size(Range /*columns*/) const { return 0; }
  virtual int64_t scratch_size(Range /*columns*/) const { return 0; }
  /// Before and after the steps of a task, with all of its rows.
  virtual void begin(const Step& /*task*/) const {}
  virtual void end(std::byte* /*state*/) const {}
  virtual void run(const Step& step) const = 0;

  /// A layer that stores a tensor has no bytes in its pixels.
  Plane plane;
  std::string label;
  /// Steps end where the row plus `row_phase` is a multiple of `step_rows`.
  int64_t step_rows = 1;
  int64_t row_phase = 0;
  std::vector<int> tensor_reads;
  std::vector<int> tensor_writes;
  /// Of a load or a store: the axis of its tensor that its rows run along.
  std::optional<int> tensor_axis;

  // For the cost model.
  double cycles = 0;  ///< per pixel
  int64_t weight_bytes = 0;
  /// The input pixels that a region needs beyond its own, on both sides together.
  std::array<double, 2> growth{};
};

/// Layers, each after those that it reads.
struct Link {
  std::shared_ptr<Layer> layer;
  std::vector<int> inputs = {};
};
using Chain = std::vector<Link>;

}  // namespace bandloom::graph
