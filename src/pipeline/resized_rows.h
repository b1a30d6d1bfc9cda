// The steps of a pipeline that are a resize.
#pragma once

#include "bandloom/resize.h"
#include "pipeline/rows.h"

namespace bandloom::pipeline {

/// `options` says how; its size, axes and channel axis are filled in.
Source resized(Source source, Size size, DType dtype, ResizeOptions options);
/// White stays white.
Source converted(Source source, DType dtype, int max_workers);
/// The resize that does it.
ResizeOptions conversion(const PictureShape& from, DType to, int max_workers);
/// The same, between two (H, W, C) views.
void convert(const ConstView& from, const View& to, int max_workers);

/// A blur of a picture of this shape, in which alpha weights the colours.
ResizeOptions gaussian(const PictureShape& shape, double sigma, int max_workers);

}  // namespace bandloom::pipeline
