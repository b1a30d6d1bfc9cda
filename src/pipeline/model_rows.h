#pragma once

#include "pipeline/picture_model.h"

namespace bandloom::pipeline {

/// Runs a model on a picture of u8 or f32 that it takes whole. It must be read as `upscaled` is.
Source model_rows(Source source, const PictureModel& model, const PictureShape& result,
                  const UpscaleOptions& options, int64_t slab_bytes);

}  // namespace bandloom::pipeline
