#pragma once

#include <memory>

#include "pipeline/picture_model.h"

namespace bandloom::pipeline {

/// Runs a model that keeps its size on overlapping tiles of a picture of u8 or f32, and blends
/// them. The result is f32, at the model's scale.
Source tiled_rows(Source source, std::shared_ptr<const PictureModel> model,
                  const UpscaleOptions& options);

}  // namespace bandloom::pipeline
