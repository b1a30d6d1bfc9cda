// Between the planes of a frame and RGB in floats.
#pragma once

#include <cstddef>
#include <cstdint>

#include "image/video/colour_kernels.h"
#include "image/video/y4m.h"

namespace bandloom::image {

enum class ColourMatrix : uint8_t { bt601, bt709, bt2020 };

/// For the frames of one video. RGB is not clamped, so levels beyond white and black survive.
class FrameColours {
 public:
  FrameColours(Y4mHeader header, ColourMatrix matrix, bool is_full_range);

  /// Valid until the next call.
  ConstView to_rgb(std::byte* frame);
  void from_rgb(pipeline::RowSource& rgb, std::byte* frame);

 private:
  /// At the size of luma.
  View plane(int index) const;
  Planes planes_from(int64_t row) const;

  Y4mHeader header_;
  ColourMap to_rgb_{};
  ColourMap from_rgb_{};
  Buffer planes_;
  pipeline::RowBuffer rgb_;
  ColourKernels kernels_;
};

}  // namespace bandloom::image
