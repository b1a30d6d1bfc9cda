// The public class, but for the built-in models.
#include <algorithm>
#include <array>
#include <cmath>

#include "bandloom/upscale.h"
#include "core/context.h"
#include "core/dtypes.h"
#include "cpu/borrowed_executor.h"
#include "pipeline/damage.h"
#include "pipeline/picture_model.h"
#include "pipeline/upscaled_rows.h"
#include "pipeline/white_check.h"

namespace bandloom {
namespace {

using detail::fail;
using pipeline::with_channel_axis;

// Arrays need slabs only to bound the temporary rows, so these are as high as is harmless.
constexpr int64_t kArraySlabBytes = 64 << 20;
// That of a model's Resize.
constexpr int64_t kMaxSide = 1 << 24;

void check_type(const Layout& layout, const char* name) {
  detail::check_layout(layout, name);
  if (!detail::is_resizable(layout.dtype)) {
    fail<TypeError>(name, " has type ", layout.dtype, "; it must be uint8, uint16 or a float type");
  }
}

void check_picture_shape(const Dims& shape) {
  const size_t rank = shape.size();
  if ((rank != 2 && rank != 3) || std::ranges::min(shape) < 1 || (rank == 3 && shape[2] > 4)) {
    fail("image has shape ", shape,
         "; it must be (H, W) or (H, W, C), with 1 to 4 channels and no empty side");
  }
}

}  // namespace

Upscaler::Upscaler(const Model& model, const PixelConvention& convention)
    : model_(std::make_shared<pipeline::PictureModel>(model.engine_, convention)) {
  pipeline::check_white(model.engine_, convention);
}

double Upscaler::scale() const {
  return model_->scale();
}

Precision Upscaler::precision() const {
  return model_->precision();
}

std::string_view Upscaler::name_for(const Dims& image_shape, const UpscaleOptions& options) {
  if (!options.size) return name_for(options.scale);
  check_picture_shape(image_shape);
  const auto ratio = [&](size_t axis) {
    return static_cast<double>(options.size->at(axis)) / static_cast<double>(image_shape[axis]);
  };
  return name_for(std::max(ratio(0), ratio(1)));
}

Dims Upscaler::output_shape(const Dims& image_shape, const UpscaleOptions& options) const {
  check_picture_shape(image_shape);
  const double factor = options.scale.value_or(scale());
  if (!(factor > 0) || std::isinf(factor)) {
    fail("scale is ", factor, "; it must be a finite number above 0");
  }
  if (!(options.denoise >= 0) || options.denoise > kMaxDenoise) {
    fail("denoise is ", options.denoise, "; it must be from 0 to ", kMaxDenoise);
  }
  if (options.restore != kAutoRestore && (!(options.restore >= 0) || options.restore > 1)) {
    fail("restore is ", options.restore, "; it must be auto, or from 0 to 1");
  }
  detail::check_max_workers(options.max_workers);
  pipeline::Size size = pipeline::Size{image_shape[0], image_shape[1]}.scaled(factor);
  if (options.size) {
    size = {(*options.size)[0], (*options.size)[1]};
    if (options.scale) fail("give scale or size, and not both");
    if (std::ranges::min(*options.size) < 1 || std::ranges::max(*options.size) > kMaxSide) {
      fail("size is ", Dims{size.height, size.width}, "; each side must be from 1 to ", kMaxSide);
    }
  }
  if (std::max(size.height, size.width) > kMaxSide) {
    fail("scale is ", factor, ", which gives a side of over ", kMaxSide, " pixels");
  }
  Dims shape = image_shape;
  shape[0] = size.height;
  shape[1] = size.width;
  return shape;
}

void pipeline::check_pictures(const Upscaler& upscaler, const ConstView& image, const View& output,
                              const UpscaleOptions& options) {
  check_type(image.layout, "image");
  check_type(output.layout, "out");
  detail::check_matches(output.layout, output.layout.dtype,
                        upscaler.output_shape(image.layout.shape, options), "out");
  detail::check_disjoint(image, output, "image");
}

void Upscaler::run(const ConstView& image, const View& output,
                   const UpscaleOptions& options) const {
  run(image, output, options, default_executor());
}

void Upscaler::run(const ConstView& image, const View& output, const UpscaleOptions& options,
                   Executor& executor, const UpscaleProgress& progress) const {
  pipeline::check_pictures(*this, image, output, options);
  std::optional<detail::BorrowedExecutor> borrowed;
  if (&executor != &default_executor()) borrowed.emplace(executor);
  const pipeline::Source result =
      pipeline::upscaled(pipeline::rows_in(with_channel_axis(image)), *this, options,
                         {output.layout.shape[0], output.layout.shape[1]}, output.layout.dtype,
                         progress ? pipeline::kSlabBytes : kArraySlabBytes);
  const int64_t height = output.layout.shape[0];
  for (Range rows; rows.end < height;) {
    rows = {rows.end, std::min(rows.end + result->slab_rows(), height)};
    result->read(pipeline::rows_of(with_channel_axis(output), rows));
    if (progress && !progress(static_cast<double>(rows.end) / static_cast<double>(height)) &&
        rows.end < height)
      throw CancelledError("the upscale was cancelled");
  }
}

double restore_strength(const ConstView& image) {
  check_type(image.layout, "image");
  check_picture_shape(image.layout.shape);
  pipeline::Source source = pipeline::rows_in(with_channel_axis(image));
  return pipeline::estimated_strength(source, 0);
}

void upscale(const ConstView& image, const View& output, const UpscaleOptions& options) {
  Upscaler::built_in(
      Upscaler::name_for(image.layout.shape, options),
      options.cuda_device ? Precision::f16 : Upscaler::precision_for(image.layout.dtype))
      .run(image, output, options);
}

}  // namespace bandloom
