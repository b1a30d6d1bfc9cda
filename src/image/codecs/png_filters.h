#pragma once

#include <cstdint>

#include "bandloom/cpu.h"

namespace bandloom::image {

/// Writes the number of the filter that leaves the least differences, and then those: `bytes + 1`
/// in all. Above the first row are zeros.
using PngFilterKernel = void (*)(const uint8_t* row, const uint8_t* above, int64_t bytes,
                                 int64_t pixel_bytes, uint8_t* out);
PngFilterKernel png_filter_kernel(Isa isa);

}  // namespace bandloom::image
