#pragma once

#include "bandloom/upscale.h"
#include "pipeline/rows.h"

namespace bandloom::pipeline {

/// The whole of upscaling, as one step of a pipeline. `size` is about what `options` give. It must
/// be read in its own `slab_rows`, which are about `slab_bytes` unless the model reaches so far
/// that this would repeat much work. `estimate` is the strength for `kAutoRestore`, if it is known.
Source upscaled(Source source, const Upscaler& upscaler, const UpscaleOptions& options, Size size,
                DType dtype, int64_t slab_bytes = kSlabBytes, std::optional<double> estimate = {});

}  // namespace bandloom::pipeline
