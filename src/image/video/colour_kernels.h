// Between three planes and interleaved pixels, through an affine map.
#pragma once

#include <array>
#include <cstdint>

#include "bandloom/cpu.h"

namespace bandloom::image {

/// For each result: the weights of the three inputs, and an offset.
using ColourMap = std::array<std::array<float, 4>, 3>;
using Planes = std::array<float*, 3>;

struct ColourKernels {
  void (*to_pixels)(const ColourMap& map, const Planes& from, int64_t count, float* to);
  void (*to_planes)(const ColourMap& map, const float* from, int64_t count, const Planes& to);
};
ColourKernels colour_kernels(Isa isa);

}  // namespace bandloom::image
