#pragma once

#include <cstdint>

#include "cpu/shuffle/kernels.h"

namespace bandloom::detail {

/// Fills the tile's tables for `mix`, with vectors of `width` bytes. In both tensors, the tile's
/// units must form runs that continue along its long loop. False if that loop is too short.
bool pack_mix_table(Tile& tile, int64_t width);

}  // namespace bandloom::detail
