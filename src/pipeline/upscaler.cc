// The public class, but for the built-in models.
#include <algorithm>
#include <array>
#include <cmath>

#include "bandloom/upscale.h"
#include "core/context.h"
#include "core/dtypes.h"
#include "pipeline/picture_model.h"
#include "pipeline/upscaled_rows.h"
#include "pipeline/white_check.h"

namespace bandloom {
namespace {

using detail::fail;

// Arrays need slabs only to bound the temporary rows, so these are as high as is harmless.
constexpr int64_t kArraySlabBytes = 64 << 20;
// That of a model's Resize.
constexpr int64_t kMaxSide = 1 << 24;

template <class AnyView>
AnyView with_channel_axis(AnyView view) {
  if (view.layout.rank() == 3) return view;
  view.layout.shape.push_back(1);
  view.layout.byte_strides.push_back(size_of(view.layout.dtype));
  return view;
}

void check_type(const Layout& layout, const char* name) {
  detail::check_layout(layout, name);
  if (!detail::is_resizable(layout.dtype)) {
    fail<TypeError>(name, " has type ", layout.dtype, "; it must be uint8, uint16 or a float type");
  }
}

}  // namespace

Upscaler::Upscaler(const Model& model, const PixelConvention& convention)
    : Upscaler(Trusted{}, model, convention) {
  pipeline::check_white(model.engine_, convention);
}

Upscaler::Upscaler(Trusted /*tag*/, const Model& model, const PixelConvention& convention)
    : model_(std::make_shared<pipeline::PictureModel>(model.engine_, convention)) {}

double Upscaler::scale() const {
  return model_->scale();
}

Precision Upscaler::precision() const {
  return model_->precision();
}

Dims Upscaler::output_shape(const Dims& image_shape, const UpscaleOptions& options) const {
  const size_t rank = image_shape.size();
  if ((rank != 2 && rank != 3) || std::ranges::min(image_shape) < 1 ||
      (rank == 3 && image_shape[2] > 4)) {
    fail("image has shape ", image_shape,
         "; it must be (H, W) or (H, W, C), with 1 to 4 channels and no empty side");
  }
  const double factor = options.scale.value_or(scale());
  if (!(factor > 0) || std::isinf(factor)) {
    fail("scale is ", factor, "; it must be a finite number above 0");
  }
  if (!(options.denoise >= 0) || options.denoise > kMaxDenoise) {
    fail("denoise is ", options.denoise, "; it must be from 0 to ", kMaxDenoise);
  }
  detail::check_max_workers(options.max_workers);
  const pipeline::Size size = pipeline::Size{image_shape[0], image_shape[1]}.scaled(factor);
  if (std::max(size.height, size.width) > kMaxSide) {
    fail("scale is ", factor, ", which gives a side of over ", kMaxSide, " pixels");
  }
  Dims shape = image_shape;
  shape[0] = size.height;
  shape[1] = size.width;
  return shape;
}

void Upscaler::run(const ConstView& image, const View& output,
                   const UpscaleOptions& options) const {
  check_type(image.layout, "image");
  check_type(output.layout, "out");
  detail::check_matches(output.layout, output.layout.dtype,
                        output_shape(image.layout.shape, options), "out");
  detail::check_disjoint(image, output, "image");
  const pipeline::Source result = pipeline::upscaled(
      pipeline::rows_in(with_channel_axis(image)), *this, options,
      {output.layout.shape[0], output.layout.shape[1]}, output.layout.dtype, kArraySlabBytes);
  pipeline::read_all(*result, with_channel_axis(output));
}

void upscale(const ConstView& image, const View& output, const UpscaleOptions& options) {
  Upscaler::built_in(Upscaler::name_for(options.scale), Upscaler::precision_for(image.layout.dtype))
      .run(image, output, options);
}

}  // namespace bandloom
