// Which inputs and weights make which outputs, one axis at a time.
#pragma once

#include <cstdint>
#include <vector>

#include "bandloom/conv.h"

namespace bandloom::detail {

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
/// `conv2d_shape`.
std::vector<SlidingWindow> windows_of(int axis, int64_t input_size, int64_t kernel_size,
                                      const ConvOptions& options);

}  // namespace bandloom::detail
