// Pictures as 8-bit levels, converted as Pillow's `convert` does.
#pragma once

#include "pipeline/rows.h"

namespace bandloom::image {

/// With 1, 3 or 4 channels. Alpha is dropped or made opaque, and 16 bits keep their upper 8.
/// The rows that are read must be gapless.
pipeline::Source as_levels(pipeline::Source source, int64_t channels);

}  // namespace bandloom::image
