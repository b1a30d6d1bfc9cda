// Which models an upscaling takes, on any device.
#pragma once

#include <memory>
#include <optional>

#include "pipeline/picture_model.h"

namespace bandloom::pipeline {

struct Recipe {
  /// `estimate` is the strength for `kAutoRestore`.
  Recipe(const Upscaler& upscaler, const UpscaleOptions& options, const PictureShape& picture,
         Size size, std::optional<double> estimate);

  /// Null if the picture is only converted.
  std::shared_ptr<const PictureModel> model;
  /// It runs before that one and keeps the size, unless it is null.
  std::shared_ptr<const PictureModel> cleaner;
  /// The models take the picture in this type.
  DType input_type;
};

}  // namespace bandloom::pipeline
