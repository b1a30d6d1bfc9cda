// Which inputs and weights make which outputs, one axis at a time.
#pragma once

#include <cstdint>
#include <tuple>
#include <vector>

#include "bandloom/conv.h"
#include "core/views.h"

namespace bandloom::detail {

/// The part of `ConvOptions` that says which sums are made.
struct ConvSettings {
  HeightWidth stride;
  HeightWidth padding_before;
  HeightWidth padding_after;
  HeightWidth dilation;
  int64_t groups;
  PaddingMode padding_mode;
  bool transposed;
  HeightWidth output_padding;
  int64_t shuffle;
  ShuffleOrder shuffle_order;
  bool winograd;

  ConvSettings(const ConvOptions& options);
  bool operator==(const ConvSettings&) const = default;
};

inline auto fields_of(const ConvSettings& s) {
  return std::tie(s.stride, s.padding_before, s.padding_after, s.dilation, s.groups, s.padding_mode,
                  s.transposed, s.output_padding, s.shuffle, s.shuffle_order, s.winograd);
}

/// Throws Error if the options do not suit the shapes.
Shape convolved_shape(const Shape& input, const Shape& weight, const ConvSettings& options);

/// Tap t of phase j has the kernel's index `first + t * step + j`.
struct WindowTaps {
  int64_t count = 0;
  int64_t first = 0;
  int64_t step = 1;
  int64_t phases = 1;

  bool operator==(const WindowTaps&) const = default;
};

/// A window that slides over an axis. At position p >= 0, tap t reads the input at
/// `start + p * stride + t * dilation`, for the outputs `origin + p * step + [0, block)`.
///
/// A block is more than one output under a shuffle, and for a transposed convolution: its outputs
/// fall into phases modulo its stride, and neighbouring phases that read the same inputs share a
/// window. So no zero is ever multiplied.
struct SlidingWindow {
  WindowTaps taps;
  int64_t start = 0;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t origin = 0;
  int64_t step = 1;
  int64_t block = 1;

  int64_t size = 0;  ///< of the input
  Range padded;      ///< beyond this it is zeros in any mode
  PaddingMode mode = PaddingMode::zeros;

  static constexpr int64_t kZeros = -1;
  /// The input that stands at `index`, or `kZeros`.
  int64_t source(int64_t index) const;

  /// The positions that write any of `outputs`, widened to whole tiles from position 0.
  Range positions(Range outputs, int64_t tile) const;
  /// The indices that some positions read, padding included.
  Range reach(Range positions) const;
  /// The smallest range of the input that holds their sources.
  Range sources(Range indices) const;
};

/// Between them, the windows write each output of `axis` (0 or 1) once. The arguments have passed
/// `convolved_shape`.
std::vector<SlidingWindow> windows_of(int axis, int64_t input_size, int64_t kernel_size,
                                      const ConvSettings& options);

}  // namespace bandloom::detail
