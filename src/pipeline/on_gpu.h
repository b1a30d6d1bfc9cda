// Upscaling on a GPU: of a picture that is there whole, and of rows that flow through the host.
#pragma once

#include "cuda/call.h"
#include "pipeline/picture_model.h"

namespace bandloom::pipeline {

/// `Upscaler::run`, for views that are wherever `call` takes them from. With `kAutoRestore`, the
/// picture is judged on the host, so the call waits for the GPU.
void upscale_on_gpu(gpu::Call& call, const Upscaler& upscaler, const ConstView& image,
                    const View& output, const UpscaleOptions& options);

/// `model_rows`. While one slab is computed, the next is read from `source` and copied to the GPU.
Source gpu_rows(Source source, const PictureModel& model, const PictureShape& result,
                UpscaleEdge edge, const gpu::Gpu& gpu);

}  // namespace bandloom::pipeline
