#include "bandloom/preprocess.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/arithmetic.h"
#include "core/checks.h"
#include "core/element.h"
#include "core/parallel.h"
#include "core/scratch.h"
#include "resize/plan_cache.h"

namespace bandloom {
namespace {

using detail::fail;

constexpr double kWhite = 255;
// Plans are held for this many images at a time.
constexpr int64_t kImagesPerRound = 64;

ConstView with_channel_axis(ConstView image) {
  if (image.layout.rank() == 2) {
    image.layout.shape.push_back(1);
    image.layout.byte_strides.push_back(1);
  }
  return image;
}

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
  if (like == PreprocessLike::torchvision && surplus > 0) {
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
  return placement;
}

double entry(const std::vector<double>& values, int64_t channel, double otherwise) {
  return values.empty() ? otherwise : values[channel % std::ssize(values)];
}

ResizeOptions shared_options(const PreprocessOptions& options, int64_t channels) {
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
  for (int64_t channel = 0; channel < channels; ++channel) {
    const double deviation = entry(options.std, channel, 1);
    resize.gain.push_back(1 / (kWhite * deviation));
    resize.offset.push_back(-entry(options.mean, channel, 0) / deviation);
  }
  return resize;
}

struct ImageJob {
  ConstView image;
  View canvas;  // (H, W, C)
  Region covered;
  View target;  // the covered part
  ResizePlan plan;
};

ImageJob plan_image(std::span<const ConstView> images, int64_t index, const View& batch,
                    const PreprocessOptions& options, ResizeOptions resize) {
  const ConstView image = with_channel_axis(images[index]);
  const AxisPlacement placement = place(image.layout.shape, index, options);
  const Dims& shape = batch.layout.shape;
  const Dims& strides = batch.layout.byte_strides;
  const View canvas{
      static_cast<std::byte*>(batch.data) + index * strides[0],
      {batch.layout.dtype, {shape[2], shape[3], shape[1]}, {strides[2], strides[3], strides[1]}}};
  resize.size = placement.resized;
  Region covered;
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t offset = placement.offset[axis];
    covered.push_back({std::max<int64_t>(offset, 0),
                       std::min(offset + placement.resized[axis], placement.canvas[axis])});
    resize.crop.push_back({covered[axis].begin - offset, covered[axis].end - offset});
  }
  covered.push_back({0, shape[1]});
  const View target = canvas.slice(covered);
  return {image, canvas, covered, target,
          detail::cached_plan(image.layout, target.layout, resize, detail::Direction::forward)};
}

template <class T>
void fill_margins(const ImageJob& job, const std::byte* pixel) {
  const Dims& shape = job.canvas.layout.shape;
  const Dims& strides = job.canvas.layout.byte_strides;
  const int64_t step = strides[1];
  for (int64_t row = 0; row < shape[0]; ++row) {
    const bool is_covered = row >= job.covered[0].begin && row < job.covered[0].end;
    const Range gap = is_covered ? job.covered[1] : Range{};
    for (int64_t channel = 0; channel < shape[2]; ++channel) {
      auto* const first =
          static_cast<std::byte*>(job.canvas.data) + row * strides[0] + channel * strides[2];
      T value;
      std::memcpy(&value, pixel + channel * sizeof(T), sizeof(T));
      for (const Range part : {Range{0, gap.begin}, Range{gap.end, shape[1]}}) {
        for (int64_t x = part.begin; x < part.end; ++x)
          std::memcpy(first + x * step, &value, sizeof(T));
      }
    }
  }
}

void run_image(const ImageJob& job, const std::byte* fill_pixel, std::span<std::byte> workspace,
               Executor& executor) {
  job.plan.run(job.image, job.target, workspace, executor);
  if (job.target.layout.shape == job.canvas.layout.shape) return;
  const int64_t size = size_of(job.canvas.layout.dtype);
  const auto fill = size == 2 ? fill_margins<uint16_t> : fill_margins<uint32_t>;
  (size == 8 ? fill_margins<uint64_t> : fill)(job, fill_pixel);
}

}  // namespace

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

void preprocess(std::span<const ConstView> images, const View& batch,
                const PreprocessOptions& options, Executor& executor) {
  const DType dtype = batch.layout.dtype;
  const Dims shape = preprocess_shape(images, options);
  if (detail::is_integer(dtype)) {
    fail<TypeError>("out has type ", dtype, ", but must have a floating-point type");
  }
  detail::check_matches(batch.layout, dtype, shape, "out");
  for (const ConstView& image : images) detail::check_disjoint(image, batch);

  ResizeOptions resize = shared_options(options, shape[1]);
  std::vector<std::byte> fill_pixel(shape[1] * size_of(dtype));
  for (int64_t c = 0; c < shape[1]; ++c) {
    detail::store_element(entry(options.fill, c, 0) * resize.gain[c] + resize.offset[c],
                          &fill_pixel[c * size_of(dtype)], dtype);
  }
  // With images to go round, each worker takes whole ones.
  const int threads = options.max_workers > 0 ? options.max_workers : get_num_threads();
  const int image_workers = shape[0] >= 4 * int64_t{threads} ? threads : 1;
  resize.max_workers = image_workers > 1 ? 1 : options.max_workers;

  std::vector<ImageJob> jobs;
  for (int64_t first = 0; first < shape[0]; first += std::ssize(jobs)) {
    jobs.clear();
    size_t bytes = 0;
    for (int64_t i = first; i < std::min(first + kImagesPerRound * threads, shape[0]); ++i) {
      jobs.push_back(plan_image(images, i, batch, options, resize));
      bytes = std::max(bytes, jobs.back().plan.workspace_size());
    }
    const detail::Scratch workspace(bytes * image_workers);
    detail::parallel_for(executor, std::ssize(jobs), image_workers, [&](int64_t i, int worker) {
      run_image(jobs[i], fill_pixel.data(), workspace.span().subspan(worker * bytes, bytes),
                executor);
    });
  }
}

}  // namespace bandloom
