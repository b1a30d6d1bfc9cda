#include "ops/sparse/storage.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <numeric>
#include <utility>

#include "core/interruption.h"

namespace bandloom::detail {
namespace {

// Down to this density for each byte of a value, a mask is the faster at small N, and hardly
// larger.
constexpr double kLeastMaskDensityPerByte = 1.0 / 32;
// Below this, the zeros that 2:4 would have to store cost more than its fixed places save.
constexpr double kLeastTwoOfFourDensity = 0.47;
// A tile is as wide as gives a row about this many entries, which pay for loading and storing its
// sums. The widest still has counts that fit 16 bits.
constexpr int64_t kEntriesPerSegment = 24;
constexpr int64_t kMaxTileColumns = 1 << 15;

Buffer new_values(DType dtype, int64_t count) {
  Buffer values(count * size_of(dtype) + kValueSlack);
  std::memset(values.data() + count * size_of(dtype), 0, kValueSlack);
  return values;
}

bool has_two_of_four_at_most(const Csr& csr) {
  for (int64_t row = 0; row < csr.rows; ++row) {
    const std::span<const int32_t> indices = csr.indices_of(row);
    for (size_t i = 2; i < indices.size(); ++i) {
      if (indices[i] / 4 == indices[i - 2] / 4) return false;
    }
  }
  return true;
}

SparseLayout choose_layout(const Csr& csr) {
  const auto count = static_cast<double>(csr.count());
  const auto rows = static_cast<double>(csr.rows);
  const double least_density = kLeastMaskDensityPerByte * static_cast<double>(size_of(csr.dtype));
  if (count == 0 || count < least_density * rows * round_up(csr.columns, kWordBits)) {
    return SparseLayout::index_tiles;
  }
  return count >= kLeastTwoOfFourDensity * rows * csr.columns && has_two_of_four_at_most(csr)
             ? SparseLayout::two_of_four
             : SparseLayout::bitmask;
}

void pack_bitmask(Csr& csr, SparseStorage& storage) {
  storage.masks = Buffer(csr.rows * storage.words_per_row() * sizeof(uint64_t));
  std::memset(storage.masks.data(), 0, storage.masks.size());
  InterruptionCounter counter;
  for (int64_t row = 0; row < csr.rows; ++row) {
    counter.add(csr.columns);
    uint64_t* const mask = storage.mask_of(row);
    for (const uint32_t column : csr.indices_of(row)) {
      mask[column / kWordBits] |= uint64_t{1} << (column % kWordBits);
    }
  }
  storage.values = new_values(csr.dtype, csr.count());
  std::memcpy(storage.values.data(), csr.values.data(), csr.count() * size_of(csr.dtype));
  storage.offsets = std::move(csr.offsets);
}

// Gives each group of four columns its two entries.
template <class Bits>
Csr pad_to_two_of_four(const Csr& csr) {
  Csr padded(csr.dtype, {csr.rows, csr.columns}, csr.rows * 2 * ceil_div(csr.columns, 4));
  const auto* const values = reinterpret_cast<const Bits*>(csr.values.data());
  auto* const padded_values = reinterpret_cast<Bits*>(padded.values.data());
  int64_t count = 0;
  InterruptionCounter counter;
  for (int64_t row = 0; row < csr.rows; ++row) {
    counter.add(csr.columns);
    int64_t at = csr.offsets[row];
    for (int64_t first = 0; first < csr.columns; first += 4) {
      int64_t end = at;
      while (end < csr.offsets[row + 1] && csr.indices()[end] < first + 4) ++end;
      int64_t missing = 2 - (end - at);
      for (int64_t column = first; column < csr.columns && (at < end || missing > 0);) {
        const bool pads = missing > 0 && (at == end || csr.indices()[at] != column);
        if (!pads) column = csr.indices()[at];
        padded.indices()[count] = static_cast<int32_t>(column++);
        padded_values[count++] = pads ? 0 : values[at++];
        missing -= pads ? 1 : 0;
      }
    }
    padded.offsets.push_back(count);
  }
  return padded;
}

struct ShelfEntry {
  int32_t column;
  uint16_t row;
  int64_t entry;
};

template <class Bits>
void append_tiles(const Csr& csr, Range rows, int64_t width, SparseStorage& storage) {
  std::vector<ShelfEntry> entries;
  entries.reserve(csr.offsets[rows.end] - csr.offsets[rows.begin]);
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    for (int64_t at = csr.offsets[row]; at < csr.offsets[row + 1]; ++at) {
      entries.push_back({csr.indices()[at], static_cast<uint16_t>(row - rows.begin), at});
    }
  }
  const auto tile_of = [&](const ShelfEntry& entry) { return entry.column & -width; };
  if (csr.columns > width) std::ranges::stable_sort(entries, {}, tile_of);
  std::vector<std::span<const ShelfEntry>> runs;
  for (auto first = entries.begin(), end = first; first != entries.end(); first = end) {
    end = std::find_if(first, entries.end(), [&](const ShelfEntry& entry) {
      return entry.row != first->row || tile_of(entry) != tile_of(*first);
    });
    runs.emplace_back(first, end);
  }
  // Equally long segments follow one another, so that the ends of their loops are predicted.
  std::ranges::stable_sort(runs, {},
                           [&](const auto& run) { return std::pair(tile_of(run[0]), run.size()); });
  int64_t column = -1;
  for (const std::span<const ShelfEntry> run : runs) {
    int64_t count = std::ssize(storage.indices);
    if (std::exchange(column, tile_of(run[0])) != tile_of(run[0])) {
      storage.tiles.push_back({column, std::ssize(storage.segments), count});
    }
    storage.segments.push_back({run[0].row, static_cast<uint16_t>(run.size())});
    for (const ShelfEntry& entry : run) {
      storage.indices.push_back(static_cast<uint16_t>(entry.column - column));
      reinterpret_cast<Bits*>(storage.values.data())[count++] =
          reinterpret_cast<const Bits*>(csr.values.data())[entry.entry];
    }
    storage.largest_tile = std::max(storage.largest_tile, count - storage.tiles.back().entry);
  }
}

template <class Bits>
void pack_index_tiles(const Csr& csr, int64_t least_width, SparseStorage& storage) {
  const double columns_per_entry = 1.0 * csr.rows * csr.columns / std::max<int64_t>(csr.count(), 1);
  const auto width = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(
      std::clamp<double>(kEntriesPerSegment * columns_per_entry, least_width, kMaxTileColumns))));
  // Enough shelves to share out, each of enough entries to be worth a task.
  const int64_t shelf_entries = std::clamp<int64_t>(csr.count() / 16, 1 << 11, 1 << 17);
  storage.values = new_values(csr.dtype, csr.count());
  storage.indices.reserve(csr.count());
  for (int64_t row = 0, end = 0; row < csr.rows; row = end) {
    check_interruption();
    const int64_t last = std::min(csr.rows, row + kMaxShelfRows);
    end = row + 1;
    while (end < last && csr.offsets[end + 1] - csr.offsets[row] <= shelf_entries) ++end;
    storage.shelves.push_back({row, std::ssize(storage.tiles)});
    append_tiles<Bits>(csr, {row, end}, width, storage);
  }
  storage.shelves.push_back({csr.rows, std::ssize(storage.tiles)});
  storage.tiles.push_back({csr.columns, std::ssize(storage.segments), csr.count()});
  storage.shelves.shrink_to_fit();
  storage.tiles.shrink_to_fit();
  storage.segments.shrink_to_fit();
}

template <class Bits>
void unpack_masks(const SparseStorage& storage, int64_t* offsets, int32_t* indices, Bits* values) {
  const auto* stored = reinterpret_cast<const Bits*>(storage.values.data());
  int64_t count = 0;
  offsets[0] = 0;
  for (int64_t row = 0; row < storage.rows; ++row) {
    const uint64_t* const mask = storage.mask_of(row);
    for (int64_t word = 0; word < storage.words_per_row(); ++word) {
      for (uint64_t bits = mask[word]; bits != 0; bits &= bits - 1, ++stored) {
        if (*stored == 0) continue;
        indices[count] = static_cast<int32_t>(word * kWordBits + std::countr_zero(bits));
        values[count++] = *stored;
      }
    }
    offsets[row + 1] = count;
  }
}

// Calls `visit(row, first column of the tile, entries)` for each segment.
template <class Visit>
void for_each_segment(const SparseStorage& storage, const Visit& visit) {
  int64_t entry = 0;
  for (size_t shelf = 0; shelf + 1 < storage.shelves.size(); ++shelf) {
    for (int64_t tile = storage.shelves[shelf].tile; tile < storage.shelves[shelf + 1].tile;
         ++tile) {
      for (int64_t i = storage.tiles[tile].segment; i < storage.tiles[tile + 1].segment; ++i) {
        const Segment segment = storage.segments[i];
        visit(storage.shelves[shelf].row + segment.row, storage.tiles[tile].column,
              Range{entry, entry + segment.count});
        entry += segment.count;
      }
    }
  }
}

template <class Bits>
void unpack_tiles(const SparseStorage& storage, int64_t* offsets, int32_t* indices, Bits* values) {
  // `ends[row]` starts as the row's first entry, and moves on as the row is filled.
  int64_t* const ends = offsets + 1;
  std::fill_n(offsets, storage.rows + 1, 0);
  for_each_segment(storage,
                   [&](int64_t row, int64_t, Range entries) { ends[row] += entries.size(); });
  std::exclusive_scan(ends, ends + storage.rows, ends, int64_t{0});
  for_each_segment(storage, [&](int64_t row, int64_t column, Range entries) {
    for (int64_t entry = entries.begin; entry < entries.end; ++entry) {
      indices[ends[row]] = static_cast<int32_t>(column + storage.indices[entry]);
      values[ends[row]++] = bits_at<Bits>(storage.value_at(entry));
    }
  });
}

SparseStorage empty_storage(const Csr& csr, SparseLayout layout) {
  SparseStorage storage;
  storage.layout = layout;
  storage.dtype = csr.dtype;
  storage.rows = csr.rows;
  storage.columns = csr.columns;
  storage.nonzeros = csr.count();
  return storage;
}

template <class T>
size_t bytes_of(const std::vector<T>& values) {
  return values.capacity() * sizeof(T);
}

}  // namespace

uint64_t SparseStorage::new_id() {
  static std::atomic<uint64_t> last{0};
  return ++last;
}

size_t SparseStorage::byte_count() const {
  return values.size() + masks.size() + bytes_of(offsets) + bytes_of(shelves) + bytes_of(tiles) +
         bytes_of(segments) + bytes_of(indices);
}

SparseStorage pack_as_tiles(const Csr& csr, int64_t tile_columns) {
  SparseStorage storage = empty_storage(csr, SparseLayout::index_tiles);
  with_bits_of(csr.dtype,
               [&]<class Bits>(Bits) { pack_index_tiles<Bits>(csr, tile_columns, storage); });
  return storage;
}

SparseStorage pack(Csr csr) {
  SparseStorage storage = empty_storage(csr, choose_layout(csr));
  if (!storage.has_masks()) return pack_as_tiles(csr, 1);
  with_bits_of(csr.dtype, [&]<class Bits>(Bits) {
    if (storage.layout == SparseLayout::two_of_four) csr = pad_to_two_of_four<Bits>(csr);
    pack_bitmask(csr, storage);
  });
  return storage;
}

void unpack(const SparseStorage& storage, int64_t* offsets, int32_t* indices, std::byte* values) {
  with_bits_of(storage.dtype, [&]<class Bits>(Bits) {
    (storage.has_masks()
         ? unpack_masks<Bits>
         : unpack_tiles<Bits>)(storage, offsets, indices, reinterpret_cast<Bits*>(values));
  });
}

}  // namespace bandloom::detail
