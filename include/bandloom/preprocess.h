// From images of any sizes to one normalised batch, with no intermediate image.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "bandloom/executor.h"
#include "bandloom/resize_options.h"
#include "bandloom/tensor.h"

#pragma GCC visibility push(default)
namespace bandloom {

struct ImageSize {
  int64_t height = 0;
  int64_t width = 0;

  bool operator==(const ImageSize&) const = default;
};

/// A library whose filter, rounding to u8, rounding of sizes and crop offset are taken over. The
/// first two resize with Pillow, and the last is torchvision's second version on u8 tensors.
enum class PreprocessLike : uint8_t { torchvision, transformers, torchvision_tensor };

/// Where a crop begins in its resized image. It may lie outside.
struct ImageCorner {
  int64_t top = 0;
  int64_t left = 0;

  bool operator==(const ImageCorner&) const = default;
};

struct ImageFlip {
  bool horizontal = false;
  bool vertical = false;

  bool operator==(const ImageFlip&) const = default;
};

struct PreprocessOptions {
  /// Give one of these two: a size for all images or one for each, or the length of each image's
  /// shorter side.
  std::vector<ImageSize> sizes = {};
  int64_t shorter_side = 0;
  /// Keeps the aspect: each image is fitted into its size, centred, and surrounded by `fill`.
  bool letterbox = false;
  /// The centre that is kept. A smaller image is surrounded by `fill`.
  std::optional<ImageSize> crop = {};
  /// A level from 0 to 255: one for all channels, or one for each. The default is 0.
  std::vector<double> fill = {};

  /// Each level becomes `(level / 255 - mean) / std`; one entry for all channels, or one for each.
  std::vector<double> mean = {};
  std::vector<double> std = {};

  /// The default is linear, but cubic for `PreprocessLike::transformers`.
  std::optional<Filter> filter = {};
  bool antialias = true;
  std::optional<PreprocessLike> like = {};
  /// 0 takes `get_num_threads()`.
  int max_workers = 0;
  /// Of the Pillow that `like` resizes with; by default the newest. Tensors need no Pillow.
  std::optional<PeerVersion> pillow_version = {};

  /// None, or one for each image. Without corners, `crop` keeps the centre. Flips come last.
  std::vector<ImageCorner> corners = {};
  std::vector<ImageFlip> flips = {};
};

/// (N, C, H, W). Each image is u8 of shape (H, W, C) or (H, W). Throws Error if the images differ
/// in their channels, or if their results would differ in size.
Dims preprocess_shape(std::span<const ConstView> images, const PreprocessOptions& options);

/// `batch` has that shape and any strides: channels last gives NHWC. Its type is floating-point, or
/// u8 for the levels themselves. For a box of an image, pass a slice of its view.
void preprocess(std::span<const ConstView> images, const View& batch,
                const PreprocessOptions& options, Executor& executor = default_executor());

}  // namespace bandloom
#pragma GCC visibility pop
