#include "ops/preprocess.h"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "core/checks.h"
#include "core/element.h"
#include "ops/resize/geometry.h"

namespace bandloom {
namespace {

using detail::fail;
using detail::with_channel_axis;

constexpr double kWhite = 255;

void check_size(ImageSize size, const char* name) {
  if (size.height < 1 || size.width < 1) {
    fail(name, " is ", Dims{size.height, size.width}, "; each entry must be at least 1");
  }
}

void check_images(std::span<const ConstView> images) {
  for (size_t i = 0; i < images.size(); ++i) {
    const Layout& layout = images[i].layout;
    detail::check_layout(layout, "an image");
    if (layout.dtype != DType::u8) {
      fail<TypeError>("image ", i, " has type ", layout.dtype, ", but must have type uint8");
    }
    if (layout.rank() < 2 || layout.rank() > 3 || layout.element_count() == 0) {
      fail("image ", i, " has shape ", layout.shape, "; it must be (H, W, C) or (H, W), not empty");
    }
    const int64_t channels = with_channel_axis(images[i]).layout.shape[2];
    const int64_t expected = with_channel_axis(images[0]).layout.shape[2];
    if (channels != expected) {
      fail("image ", i, " has ", channels, " channels, but image 0 has ", expected);
    }
  }
}

void check_options(const PreprocessOptions& options, int64_t images, int64_t channels) {
  if (options.sizes.empty() == (options.shorter_side == 0) || options.shorter_side < 0) {
    fail("size must be a (height, width) or a shorter side of at least 1, and not both");
  }
  if (options.sizes.size() > 1 && std::ssize(options.sizes) != images) {
    fail("size has ", options.sizes.size(), " entries, but there are ", images, " images");
  }
  for (const ImageSize size : options.sizes) check_size(size, "size");
  for (const auto& [count, name] :
       {std::pair{std::ssize(options.corners), "corners"}, {std::ssize(options.flips), "flips"}}) {
    if (count != 0 && count != images)
      fail(name, " has ", count, " entries, but there are ", images, " images");
  }
  if (!options.corners.empty() && !options.crop) fail("corners needs a crop");
  if (options.like == PreprocessLike::torchvision_tensor &&
      options.filter.value_or(Filter::linear) != Filter::linear &&
      options.filter != Filter::cubic && !detail::is_nearest(*options.filter)) {
    fail("torchvision resizes tensors only by linear, cubic and nearest-exact");
  }
  if (options.crop) check_size(*options.crop, "crop");
  if (options.letterbox && options.sizes.empty()) fail("letterbox needs a (height, width) as size");
  if (options.pillow_version && !options.like) fail("pillow_version applies only with like");
  if (options.like && !options.antialias) fail("like always antialiases; leave antialias out");
  const auto check = [&](const std::vector<double>& values, const char* name, double least,
                         double most) {
    if (values.size() > 1 && std::ssize(values) != channels) {
      fail(name, " has ", values.size(), " entries, but the images have ", channels, " channels");
    }
    if (!std::ranges::all_of(values, [&](double v) { return v >= least && v <= most; })) {
      fail(name, " is ", values, "; each entry must be from ", least, " to ", most);
    }
  };
  check(options.fill, "fill", 0, kWhite);
  check(options.mean, "mean", 0, 1);
  check(options.std, "std", 0, 1);
  if (std::ranges::find(options.std, 0.0) != options.std.end()) fail("std must not be 0");
}

/// One image's geometry, per axis (height, width).
struct AxisPlacement {
  Dims resized;
  Dims canvas;
  Dims offset;  // of the resized image on the canvas; negative where it is cropped
};

Dims resized_size(const Dims& image, int64_t index, const PreprocessOptions& options) {
  const auto height = static_cast<double>(image[0]);
  const auto width = static_cast<double>(image[1]);
  const auto whole = [](double size) {
    return static_cast<int64_t>(std::clamp(size, 1.0, 0x1p62));
  };
  if (options.sizes.empty()) {
    // Both peers round down.
    const double exact = static_cast<double>(options.shorter_side) * std::max(height, width) /
                         std::min(height, width);
    const int64_t longer = whole(exact);
    return height < width ? Dims{options.shorter_side, longer} : Dims{longer, options.shorter_side};
  }
  const ImageSize size = options.sizes[options.sizes.size() == 1 ? 0 : index];
  if (!options.letterbox) return {size.height, size.width};
  const double scale =
      std::min(static_cast<double>(size.height) / height, static_cast<double>(size.width) / width);
  return {whole(std::nearbyint(height * scale)), whole(std::nearbyint(width * scale))};
}

int64_t centred(int64_t size, int64_t canvas, std::optional<PreprocessLike> like) {
  const int64_t surplus = size - canvas;
  if (like == PreprocessLike::transformers) return -detail::floor_div<int64_t>(surplus, 2);
  // torchvision crops by Python's `round`, which takes halves to the even side.
  if (like && surplus > 0) {
    return -std::llrint(static_cast<double>(surplus) / 2);
  }
  return -surplus / 2;
}

AxisPlacement place(const Dims& image, int64_t index, const PreprocessOptions& options) {
  AxisPlacement placement{resized_size(image, index, options), {}, {}};
  placement.canvas = placement.resized;
  if (options.crop || options.letterbox) {
    const ImageSize canvas =
        options.crop ? *options.crop : options.sizes[options.sizes.size() == 1 ? 0 : index];
    placement.canvas = {canvas.height, canvas.width};
  }
  for (int axis = 0; axis < 2; ++axis) {
    placement.offset.push_back(
        centred(placement.resized[axis], placement.canvas[axis], options.like));
  }
  if (options.corners.empty()) return placement;
  const auto [top, left] = options.corners[index];
  if (top <= -placement.canvas[0] || top >= placement.resized[0] || left <= -placement.canvas[1] ||
      left >= placement.resized[1]) {
    fail("the crop of image ", index, " begins at ", Dims{top, left},
         ", and so holds nothing of its size ", placement.resized);
  }
  placement.offset = {-top, -left};
  return placement;
}

double entry(const std::vector<double>& values, int64_t channel, double otherwise) {
  return values.empty() ? otherwise : values[channel % std::ssize(values)];
}

ResizeOptions shared_options(const PreprocessOptions& options, int64_t channels, DType dtype) {
  ResizeOptions resize{
      .axes = {0, 1},
      .filter = options.filter.value_or(
          options.like == PreprocessLike::transformers ? Filter::cubic : Filter::linear),
      .antialias = options.antialias,
      .convention = options.like ? Convention::pillow : Convention::exact,
      .channel_axis = 2,
      .fixed_point = true,
      .version = options.pillow_version};
  if (resize.filter == Filter::nearest) resize.filter = Filter::nearest_exact;
  if (options.like == PreprocessLike::torchvision_tensor && detail::is_nearest(resize.filter)) {
    resize.convention = Convention::torch;
    resize.version.reset();
  } else if (options.like == PreprocessLike::torchvision_tensor) {
    // Until this release, Pillow too always took the width first.
    resize.version = {12, 1};
    resize.short_weights = true;
  }
  for (int64_t channel = 0; channel < channels && dtype != DType::u8; ++channel) {
    const double deviation = entry(options.std, channel, 1);
    resize.gain.push_back(1 / (kWhite * deviation));
    resize.offset.push_back(-entry(options.mean, channel, 0) / deviation);
  }
  return resize;
}

detail::PlacedImage place_in_batch(const Layout& image, int64_t index, const Layout& batch,
                                   const PreprocessOptions& options) {
  const AxisPlacement placement = place(image.shape, index, options);
  detail::PlacedImage placed;
  placed.image = image;
  placed.resized = placement.resized;
  if (!options.flips.empty()) placed.flip = options.flips[index];
  for (int axis = 0; Range* covered : {&placed.rows, &placed.columns}) {
    const int64_t offset = placement.offset[axis];
    *covered = {std::max<int64_t>(offset, 0),
                std::min(offset + placement.resized[axis], placement.canvas[axis])};
    placed.crop.push_back({covered->begin - offset, covered->end - offset});
    ++axis;
  }
  const Dims& strides = batch.byte_strides;
  placed.target = {batch.dtype,
                   {placed.rows.size(), placed.columns.size(), batch.shape[1]},
                   {strides[2], strides[3], strides[1]}};
  placed.target_offset =
      index * strides[0] + placed.rows.begin * strides[2] + placed.columns.begin * strides[3];
  return placed;
}

}  // namespace

ConstView detail::with_channel_axis(ConstView image) {
  if (image.layout.rank() == 2) {
    image.layout.shape.push_back(1);
    image.layout.byte_strides.push_back(1);
  }
  return image;
}

Dims preprocess_shape(std::span<const ConstView> images, const PreprocessOptions& options) {
  if (images.empty()) fail("images is empty; there must be at least one");
  check_images(images);
  const int64_t channels = with_channel_axis(images[0]).layout.shape[2];
  check_options(options, std::ssize(images), channels);
  const Dims size = place(images[0].layout.shape, 0, options).canvas;
  for (int64_t i = 1; i < std::ssize(images); ++i) {
    const Dims other = place(images[i].layout.shape, i, options).canvas;
    if (other != size) {
      fail("image ", i, " would have size ", other, ", but image 0 has ", size,
           "; give a crop to make them equal");
    }
  }
  return {std::ssize(images), channels, size[0], size[1]};
}

detail::PreprocessProblem::PreprocessProblem(std::span<const ConstView> given, const Layout& output,
                                             const PreprocessOptions& options)
    : batch(output) {
  const DType dtype = batch.dtype;
  const Dims shape = preprocess_shape(given, options);
  if (is_integer(dtype) && dtype != DType::u8) {
    fail<TypeError>("out has type ", dtype, ", but must have a floating-point type or uint8");
  }
  if (dtype == DType::u8 && !(options.mean.empty() && options.std.empty())) {
    fail<TypeError>("with mean or std, out must have a floating-point type, not uint8");
  }
  check_matches(batch, dtype, shape, "out");
  resize = shared_options(options, shape[1], dtype);
  fill_pixel.resize(shape[1] * size_of(dtype));
  for (int64_t c = 0; c < shape[1]; ++c) {
    store_element(entry(options.fill, c, 0) * entry(resize.gain, c, 1) + entry(resize.offset, c, 0),
                  &fill_pixel[c * size_of(dtype)], dtype);
  }
  images.reserve(given.size());
  for (int64_t i = 0; i < shape[0]; ++i) {
    images.push_back(place_in_batch(with_channel_axis(given[i]).layout, i, output, options));
  }
}

}  // namespace bandloom
