#pragma once

#include <cstdint>

#include "bandloom/resize_options.h"
#include "image/image.h"

namespace bandloom::image {

/// An upright picture of this size, with alpha weighting the colours.
Image resize_image(const Image& image, int64_t height, int64_t width, Filter filter,
                   bool linear_light);

}  // namespace bandloom::image
