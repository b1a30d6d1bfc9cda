#pragma once

#include <cstdint>
#include <cstdio>

#include "image/codecs/tiff_session.h"

namespace bandloom::image {

/// libtiff stops inflating a strip or a tile once it has the pixels, before the checksum that would
/// show them to be wrong. This inflates one to its end, and throws Error if it is damaged. It
/// leaves the file's position alone.
void check_deflated(const TiffSession& tiff, std::FILE* file, uint32_t strip_or_tile);

}  // namespace bandloom::image
