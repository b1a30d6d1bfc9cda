// The packed layouts. None depends on an instruction set.
#pragma once

#include <cstdint>
#include <vector>

#include "bandloom/buffer.h"
#include "bandloom/sparse.h"
#include "core/arithmetic.h"
#include "ops/sparse/csr.h"

namespace bandloom::detail {

/// The columns that one word of a mask covers, the first in its lowest bit.
inline constexpr int64_t kWordBits = 64;

/// The next `count` entries of a tile belong to this one of its rows.
struct Segment {
  uint16_t row;
  uint16_t count;
};

/// Where a tile starts. It ends where the next one does.
struct IndexTile {
  int64_t column;
  int64_t segment;
  int64_t entry;
};

/// The rows that a run of tiles shares, given in the same way.
struct Shelf {
  int64_t row;
  int64_t tile;
};

inline constexpr int64_t kMaxShelfRows = 512;

/// *bitmask* has a bit per weight, in whole words per row, and the values in the order of the bits.
/// So a tile of any size can be cut from it.
///
/// *2:4* is that with exactly two bits in every four, where need be over a stored zero. Its values
/// lie at fixed places, and all rows of a tile are equally long.
///
/// *index tiles* has a 16-bit column per value. Empty tiles and empty rows take no room.
struct SparseStorage {
  /// No other matrix of this process ever has it, so it can stand for the pattern in a problem.
  uint64_t id = new_id();
  SparseLayout layout = SparseLayout::bitmask;
  DType dtype = DType::f32;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t nonzeros = 0;
  Buffer values;

  Buffer masks;
  std::vector<int64_t> offsets;  ///< of each row's values, and their end

  /// These two have a last entry that only marks the end.
  std::vector<Shelf> shelves;
  std::vector<IndexTile> tiles;
  std::vector<Segment> segments;
  std::vector<uint16_t> indices;
  int64_t largest_tile = 0;  ///< in entries

  bool has_masks() const { return layout != SparseLayout::index_tiles; }
  bool stores_zeros() const { return has_masks() && offsets.back() > nonzeros; }
  int64_t words_per_row() const { return ceil_div(columns, kWordBits); }
  uint64_t* mask_of(int64_t row) const {
    return reinterpret_cast<uint64_t*>(masks.data()) + row * words_per_row();
  }
  const std::byte* value_at(int64_t entry) const { return values.data() + entry * size_of(dtype); }
  size_t byte_count() const;
  static uint64_t new_id();
};

/// Chooses the layout by the pattern.
SparseStorage pack(Csr csr);
/// As index tiles, for which `tile_columns` rows of x are at hand at a time.
SparseStorage pack_as_tiles(const Csr& csr, int64_t tile_columns);
/// Into arrays as `SparseMatrix::to_csr` takes them.
void unpack(const SparseStorage& storage, int64_t* offsets, int32_t* indices, std::byte* values);

}  // namespace bandloom::detail
