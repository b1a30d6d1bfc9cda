// The kernels of the sparse product.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "bandloom/cpu.h"
#include "cpu/simd/matrix.h"
#include "ops/sparse/storage.h"

namespace bandloom::detail {

/// Whole words of some rows of a layout with masks.
struct MaskTile {
  const uint64_t* masks = nullptr;
  int64_t mask_stride = 0;  ///< in words
  int64_t words = 0;
  int64_t rows = 0;
  const std::byte* values = nullptr;
  /// The entry at which each row's values go on. A kernel moves it past those that it has read.
  int64_t* entries = nullptr;
};

/// Inner products of whole rows with a few columns of x, with vectors along k.
struct RegisterJob {
  const SparseStorage* storage = nullptr;
  /// The kernel runs down `kStreams` runs of rows side by side, since memory delivers more in
  /// several streams than in one. Run i starts at `row + i * spacing`, and has `length` rows. Rows
  /// from `end` on repeat the one before it.
  int64_t row = 0;
  int64_t spacing = 0;
  int64_t length = 0;
  int64_t end = 0;
  ConstMatrix x;  ///< a gapless row per column, padded with zeros to whole words
  Matrix sums;    ///< likewise, where the first is that of `row`
};

inline constexpr int64_t kStreams = 4;
/// With four rows, 24 sums fill 32 registers.
inline constexpr int64_t kMaxRegisterColumns = 6;

struct RegisterKernels {
  int64_t most_columns = 0;
  std::array<void (*)(const RegisterJob& job), kMaxRegisterColumns> by_columns{};
};

/// x is f32; or, with `pairs`, it is bf16 like the weights, for the native dot product.
RegisterKernels register_kernels(Isa isa, const SparseStorage& storage, bool pairs);
/// x and the weights are both f16 or both bf16. Only `avx512_bf16` has these.
RegisterKernels picking_kernels(Isa isa, DType dtype);

/// A tile as the index kernels read it.
struct IndexLists {
  Segment* segments = nullptr;
  uint16_t* indices = nullptr;
  float* values = nullptr;
};

/// Decoding writes up to this many entries past the last.
inline constexpr int64_t kDecodeSlack = 64;

struct MaskKernels {
  /// Into gapless rows of f32, or of bf16 for `pairs`.
  void (*expand)(const MaskTile& tile, Matrix to) = nullptr;
  /// Writes a segment for each row, numbered from `first_row`, and returns the count of entries.
  /// It takes no branch on a word with up to `usual` of them.
  int64_t (*decode)(const MaskTile& tile, int64_t first_row, int64_t usual,
                    const IndexLists& to) = nullptr;
};

MaskKernels mask_kernels(Isa isa, DType weights, bool pairs);

/// Memory that a kernel prefetches, so many bytes for each row.
struct Ahead {
  const std::byte* next = nullptr;
  int64_t bytes = 0;
};

inline constexpr int64_t kMaxListWords = 16;
inline constexpr int64_t kMaxPanelColumns = 64;

/// Adds the products of a tile's entries to its rows of sums, with vectors along the columns. It
/// also multiplies the tile's first row of x by zeros.
struct ListJob {
  MaskTile tile;
  const std::byte* x = nullptr;  ///< gapless, aligned rows of f32
  std::byte* sums = nullptr;
  int64_t sums_stride = 0;
  bool is_first = false;  ///< the sums are not read
  std::array<Ahead, 3> ahead;
};

using ListKernel = void (*)(const ListJob& job);
/// `width` is whole vectors, or half of the widest.
ListKernel list_kernel(Isa isa, DType weights, int64_t width);

/// Adds each entry's multiple of a row of x to its row of sums, with vectors along the columns.
struct IndexJob {
  const Segment* segments = nullptr;
  int64_t segment_count = 0;
  const uint16_t* indices = nullptr;
  const float* values = nullptr;
  const std::byte* x = nullptr;
  int64_t x_stride = 0;
  std::byte* sums = nullptr;
  int64_t sums_stride = 0;
  /// Each segment prefetches two lines here, and moves on by the stride.
  const std::byte* ahead = nullptr;
  int64_t ahead_stride = 0;
};

using IndexKernel = void (*)(const IndexJob& job);

inline constexpr int64_t kMaxIndexVectors = 8;

struct IndexKernels {
  int64_t lanes = 0;
  IndexKernel one_column = nullptr;
  IndexKernel four_columns = nullptr;
  std::array<IndexKernel, kMaxIndexVectors> by_vectors{};
};

const IndexKernels& index_kernels(Isa isa);

/// Of floating-point values that fill whole cache lines.
bool all_finite(Isa isa, DType dtype, const std::byte* values, int64_t bytes);

}  // namespace bandloom::detail
