#include "pipeline/upscaled_rows.h"

#include <cmath>
#include <utility>

#include "pipeline/built_in.h"
#include "pipeline/damage.h"
#include "pipeline/model_rows.h"
#include "pipeline/resized_rows.h"
#include "pipeline/spread_colours.h"
#include "pipeline/tiled_rows.h"

namespace bandloom::pipeline {

Source upscaled(Source source, const Upscaler& upscaler, const UpscaleOptions& options, Size size,
                DType dtype, int64_t slab_bytes, std::optional<double> estimate) {
  PictureShape shape = source->shape;
  // That checks the options.
  upscaler.output_shape({shape.size.height, shape.size.width}, options);
  if (options.restore == kAutoRestore && !estimate) estimate = estimated_strength(source, 0);
  std::shared_ptr<const PictureModel> model = PictureModel::of(upscaler);
  const int workers = options.max_workers;
  // There is nothing to clean, and a trip to a larger size and back would only do harm.
  if (estimate == 0.0 && size == shape.size && model->has_restorer() && options.denoise == 0) {
    return converted(std::move(source), dtype, workers);
  }
  if (shape.dtype != DType::u8 || shape.has_alpha() || options.denoise > 0) {
    source = converted(std::move(source), shape.dtype = DType::f32, workers);
  }
  if (options.denoise > 0) {
    source = resized(std::move(source), shape.size, shape.dtype,
                     gaussian(shape, options.denoise, workers));
  }
  if (shape.has_alpha()) source = with_spread_colours(std::move(source), workers);

  const auto hundredths = static_cast<int>(std::lround(100 * estimate.value_or(options.restore)));
  if (hundredths > 0 && model->has_restorer()) {
    const bool grows = size.height > shape.size.height || size.width > shape.size.width;
    model = restorer(grows ? static_cast<int>(model->scale()) : 1, hundredths, model->precision());
  } else if (hundredths > 0) {
    source =
        model_rows(std::move(source), *restorer(1, hundredths, model->precision()),
                   {shape.size, shape.channels, DType::f32}, {.max_workers = workers}, slab_bytes);
  }
  const PictureShape result{size, shape.channels, dtype};
  if (model->tile_for(shape.size) == shape.size) {
    return model_rows(std::move(source), *model, result, options, slab_bytes);
  }
  source = tiled_rows(std::move(source), std::move(model), options);
  if (source->shape.size != size) {
    source = resized(std::move(source), size, DType::f32,
                     {.filter = Filter::cubic, .alpha = shape.has_alpha(), .max_workers = workers});
  }
  return converted(std::move(source), dtype, workers);
}

}  // namespace bandloom::pipeline
