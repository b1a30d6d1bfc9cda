#include "pipeline/recipe.h"

#include <cmath>

#include "pipeline/built_in.h"

namespace bandloom::pipeline {

Recipe::Recipe(const Upscaler& upscaler, const UpscaleOptions& options, const PictureShape& picture,
               Size size, std::optional<double> estimate)
    : model(PictureModel::of(upscaler)),
      input_type(picture.dtype == DType::u8 && !picture.has_alpha() && options.denoise == 0
                     ? DType::u8
                     : DType::f32) {
  const auto hundredths = static_cast<int>(std::lround(100 * estimate.value_or(options.restore)));
  // There is nothing to clean, and a trip to a larger size and back would only do harm.
  if (estimate == 0.0 && size == picture.size && model->has_restorer() && options.denoise == 0) {
    model = nullptr;
  } else if (hundredths > 0 && model->has_restorer()) {
    const bool grows = size.height > picture.size.height || size.width > picture.size.width;
    model = restorer(grows ? static_cast<int>(model->scale()) : 1, hundredths, model->precision());
  } else if (hundredths > 0) {
    cleaner = restorer(1, hundredths, model->precision());
  }
}

}  // namespace bandloom::pipeline
