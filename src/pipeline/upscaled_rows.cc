#include "pipeline/upscaled_rows.h"

#include <utility>

#include "pipeline/damage.h"
#include "pipeline/model_rows.h"
#include "pipeline/recipe.h"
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
  const auto [model, cleaner, input_type] = Recipe(upscaler, options, shape, size, estimate);
  const int workers = options.max_workers;
  if (model == nullptr) return converted(std::move(source), dtype, workers);
  source = converted(std::move(source), shape.dtype = input_type, workers);
  if (options.denoise > 0) {
    source = resized(std::move(source), shape.size, shape.dtype,
                     gaussian(shape, options.denoise, workers));
  }
  if (shape.has_alpha()) source = with_spread_colours(std::move(source), workers);

  if (cleaner != nullptr) {
    source = model_rows(std::move(source), *cleaner, {shape.size, shape.channels, DType::f32},
                        {.max_workers = workers, .cuda_device = options.cuda_device}, slab_bytes);
  }
  const PictureShape result{size, shape.channels, dtype};
  if (model->tile_for(shape.size) == shape.size) {
    return model_rows(std::move(source), *model, result, options, slab_bytes);
  }
  source = tiled_rows(std::move(source), model, options);
  if (source->shape.size != size) {
    source = resized(std::move(source), size, DType::f32,
                     {.filter = Filter::cubic, .alpha = shape.has_alpha(), .max_workers = workers});
  }
  return converted(std::move(source), dtype, workers);
}

}  // namespace bandloom::pipeline
