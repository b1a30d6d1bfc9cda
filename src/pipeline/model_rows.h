#pragma once

#include "pipeline/picture_model.h"

namespace bandloom::pipeline {

/// Runs a model on a picture of u8 or f32 that it takes whole. It must be read as `upscaled` is.
Source model_rows(Source source, const PictureModel& model, const PictureShape& result,
                  const UpscaleOptions& options, int64_t slab_bytes);

/// Some channels of (H, W, C), as the (1, C, H, W) of a model.
template <class AnyView>
AnyView as_planes(const AnyView& rows, Range channels, bool reverses) {
  const Dims& shape = rows.layout.shape;
  const Dims& strides = rows.layout.byte_strides;
  const int64_t first = reverses ? channels.end - 1 : channels.begin;
  return {rows.slice({{0, shape[0]}, {0, shape[1]}, {first, first + 1}}).data,
          {rows.layout.dtype,
           {1, channels.size(), shape[0], shape[1]},
           {0, reverses ? -strides[2] : strides[2], strides[0], strides[1]}}};
}

}  // namespace bandloom::pipeline
