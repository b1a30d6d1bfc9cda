// What preprocessing means: each image is resized onto a part of its canvas in the batch.
#pragma once

#include <cstddef>
#include <span>
#include <tuple>
#include <vector>

#include "bandloom/preprocess.h"
#include "core/views.h"

namespace bandloom::detail {

/// (H, W) as (H, W, 1).
ConstView with_channel_axis(ConstView image);

/// One image's resize, from (H, W, C) to the part of its canvas that it covers.
struct PlacedImage {
  InlineLayout image;
  InlineLayout target;
  int64_t target_offset = 0;  ///< in bytes from the batch
  Range rows;                 ///< of the canvas
  Range columns;
  Dims resized;  ///< (height, width), before the crop
  Region crop;
  ImageFlip flip;

  bool operator==(const PlacedImage&) const = default;
};

inline auto fields_of(const PlacedImage& placed) {
  return std::tie(placed.image, placed.target, placed.target_offset, placed.resized, placed.crop);
}

struct PreprocessProblem {
  InlineLayout batch;
  std::vector<PlacedImage> images;
  /// For all images. Each has its own `size` and `crop`.
  ResizeOptions resize;
  /// What surrounds an image, in the type of the batch.
  std::vector<std::byte> fill_pixel;

  /// Throws Error for bad arguments. The data of the images is not read.
  PreprocessProblem(std::span<const ConstView> given, const Layout& output,
                    const PreprocessOptions& options);
  bool operator==(const PreprocessProblem&) const = default;
};

}  // namespace bandloom::detail
