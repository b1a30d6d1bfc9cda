// A copy between two orders of the same axes. A tile is read in the input's order, passes through
// shared memory, and is written in the output's. All tiles have one shape, so they share its
// tables.
#pragma once

#include "indexing.h"

namespace bandloom::gpu {

inline constexpr int kWideBytes = 16;

/// Of one thread, on each side of a tile.
constexpr int shuffle_accesses(bool is_wide) {
  return is_wide ? 2 : 8;
}

/// Where a tile's byte lies in shared memory. A spare word after every 32 spreads strides that are
/// powers of two over the banks.
constexpr int skewed(int byte) {
  return byte + byte / 128 * 4;
}

struct ShuffleJob {
  /// The last tile along it starts at `last`, and so overlaps the one before.
  struct Axis {
    Divisor tiles;
    int extent = 1;
    int last = 0;
    Offsets stride;
  };

  Operands at;
  int unit = 1;          ///< 1, 2 or 4 bytes, which strides count
  bool is_wide = false;  ///< an access moves 16 bytes, and not one unit
  int accesses = 0;      ///< of a tile
  Table<int> reads;      ///< the offset of each access
  Table<int> writes;
  Table<uint16_t> slots;  ///< the skewed byte of each unit, in the output's order
  int tiles = 1;
  int tiles_in_block = 1;
  int rank = 0;
  Axis axes[kMaxPlaneAxes];
};

}  // namespace bandloom::gpu
