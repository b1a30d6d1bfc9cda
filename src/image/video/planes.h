// Transforms a frame without turning it into RGB.
#pragma once

#include <cstddef>

#include "image/transform.h"
#include "image/video/y4m.h"

namespace bandloom::image {

/// Luma goes through `transform` as a grey picture, and chroma is resized by bicubic.
void transform_planes(const Transform& transform, const Y4mHeader& before, std::byte* frame,
                      const Y4mHeader& after, std::byte* result, int threads);

}  // namespace bandloom::image
