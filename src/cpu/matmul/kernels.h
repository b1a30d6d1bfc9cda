// The micro-kernels of matmul and convolution.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "bandloom/cpu.h"
#include "core/arithmetic.h"
#include "cpu/simd/finish.h"
#include "cpu/simd/matrix.h"

namespace bandloom::detail {

/// What one step of a tile kernel multiplies: 4 bytes of each row of A, by one *unit* of each
/// column of B. A unit holds as many consecutive k as those 4 bytes do.
enum class Dot : uint8_t {
  f32,
  f32_by_f16,
  f32_by_bf16,
  bf16_pairs,  ///< the native dot product
  word_pairs,  ///< i16 by i8, which unlike a product of bytes cannot saturate
  byte_quads,  ///< u8 by i8, the native dot product
};

struct DotFormat {
  std::string_view name;
  DType a;
  DType b;
  int64_t depth;  ///< the k in a unit

  constexpr int64_t unit_bytes() const { return depth * size_of(b); }
};

constexpr DotFormat format_of(Dot dot) {
  constexpr std::array<DotFormat, 6> kFormats{{{"f32", DType::f32, DType::f32, 1},
                                               {"f32 by f16", DType::f32, DType::f16, 1},
                                               {"f32 by bf16", DType::f32, DType::bf16, 1},
                                               {"bf16 pairs", DType::bf16, DType::bf16, 2},
                                               {"i16 by i8 pairs", kWords, DType::i8, 2},
                                               {"u8 by i8 quads", DType::u8, DType::i8, 4}}};
  return kFormats[static_cast<size_t>(dot)];
}

/// A run of tiles, each `finish(Σ over taps and steps of a · b, + partial)`. A matmul has one tap.
/// A convolution has one per row or pixel of its window, and the rows of its A are pixels. The
/// order of each sum is that of the steps, whatever the shape of the tile.
struct TileJob {
  const std::byte* const* a = nullptr;  ///< per tap; row r starts at `a_offset + r * a_stride`
  int64_t a_offset = 0;
  int64_t a_stride = 0;
  int64_t taps = 1;
  int64_t steps = 0;             ///< per tap
  const std::byte* b = nullptr;  ///< whole vectors of units; it runs on from tap to tap
  int64_t b_stride = 0;          ///< per step
  int64_t panel_stride = 0;      ///< for a tile of several panels, which does not prefetch
  /// Each step prefetches here as many lines as it reads of B, and moves on by the stride.
  const std::byte* ahead = nullptr;
  int64_t ahead_stride = 0;

  const std::byte* partial = nullptr;  ///< earlier sums, or null
  int64_t partial_stride = 0;
  const Finish* finish = nullptr;  ///< null leaves the sums raw
  int64_t column = 0;
  const int32_t* row_sums = nullptr;
  std::byte* out = nullptr;
  int64_t last_lanes = 0;  ///< to store of the last vector; 0 for all
  int64_t out_stride = 0;
  bool narrows = false;  ///< stores `TileKernels::narrow_type`, not sums

  int64_t tiles = 1;
  /// What each further tile adds to the fields above.
  struct {
    int64_t a_offset = 0;
    int64_t b = 0;
    int64_t ahead = 0;
    int64_t partial = 0;
    int64_t column = 0;
    int64_t out = 0;
  } next;
};

/// Six rows by two of 16 registers, or by four of 32, leave room for a row of B and a value of A.
inline constexpr int64_t kTileRows = 6;
inline constexpr int64_t kMaxTileVectors = 4;
/// A tile of one vector needs eight sums in flight, for two multiply-adds of four cycles' latency.
inline constexpr int64_t kNarrowTileRows = 8;
/// So it may be taller where two would fall short of that.
inline constexpr int64_t kMostTileRows = 12;

/// A tile of one to three rows may span this many panels. It waits for B, and memory delivers a
/// quarter more in several streams than in one.
inline constexpr std::array<int64_t, 3> kPanelsOfShortTile{4, 3, 2};

using TileKernel = void (*)(const TileJob& job);

struct TileKernels {
  int64_t lanes = 0;
  int64_t vectors = 0;  ///< of the widest tile
  /// What a job may store besides sums. A second pass shows only beside the fastest kernels.
  DType narrow_type = DType::f32;
  std::array<std::array<TileKernel, kMostTileRows>, kMaxTileVectors> by_shape{};
  /// For columns that fill half a vector, at which Zen 4 multiplies twice as often. Some are null.
  std::array<TileKernel, kMostTileRows> by_half{};
  std::array<TileKernel, kPanelsOfShortTile.size()> across_panels{};

  /// The columns of a panel of B.
  int64_t width() const { return lanes * vectors; }
  int64_t vectors_for(int64_t columns) const { return ceil_div(columns, lanes); }
  int64_t most_rows(int64_t columns) const {
    return columns <= lanes ? kNarrowTileRows : kTileRows;
  }
  bool takes_half(int64_t columns) const {
    return 2 * columns <= lanes && by_half.back() != nullptr;
  }
  TileKernel of(int64_t rows, int64_t columns) const {
    if (2 * columns <= lanes && by_half[rows - 1] != nullptr) return by_half[rows - 1];
    return by_shape[vectors_for(columns) - 1][rows - 1];
  }
};

/// Runs one panel down `rows` of A, in tiles of two heights that differ by one, so that none is
/// very short. The job is left at the row after them.
inline void multiply_down(const TileKernels& kernels, TileJob& job, int64_t rows, int64_t columns) {
  const int64_t most = kernels.most_rows(columns);
  const int64_t tiles = most == kTileRows ? ceil_div(rows, most)
                                          : std::max(rows / most, ceil_div(rows, kMostTileRows));
  const int64_t taller = rows % tiles;
  job.next.ahead = job.taps * job.steps * job.ahead_stride;
  for (const int64_t extra : {1, 0}) {
    const int64_t height = rows / tiles + extra;
    job.tiles = extra == 1 ? taller : tiles - taller;
    if (job.tiles == 0) continue;
    job.next.a_offset = height * job.a_stride;
    job.next.partial = job.partial == nullptr ? 0 : height * job.partial_stride;
    job.next.out = height * job.out_stride;
    kernels.of(height, columns)(job);
    job.a_offset += job.tiles * job.next.a_offset;
    job.ahead += job.tiles * job.next.ahead;
    job.partial += job.tiles * job.next.partial;
    job.out += job.tiles * job.next.out;
  }
}

constexpr bool has_bf16_pairs(Isa isa) {
  return isa == Isa::avx512_bf16;
}
constexpr bool has_byte_quads(Isa isa) {
  return isa == Isa::avx512_vnni || has_bf16_pairs(isa);
}

const TileKernels& float_tile_kernels(Isa isa, Dot dot);
const TileKernels& native_tile_kernels(Isa isa, Dot dot);

inline const TileKernels& tile_kernels(Isa isa, Dot dot) {
  return format_of(dot).a == DType::f32 ? float_tile_kernels(isa, dot)
                                        : native_tile_kernels(isa, dot);
}

/// Inner products, with vectors along k, of `count` rows that are read in place by a few packed
/// ones. This suits results too narrow for a vector, and skinny products with contiguous k.
struct InnerJob {
  const std::byte* const* many = nullptr;  ///< per tap, as `TileJob::a`
  int64_t many_offset = 0;
  int64_t many_stride = 0;
  int64_t count = 0;
  int64_t taps = 1;
  int64_t depth = 0;  ///< elements per tap
  /// Of 8-bit rows; the stride is 0 if they share one.
  const int32_t* zero_points = nullptr;
  int64_t zero_point_stride = 0;
  bool prefetches = false;  ///< the next rows

  /// f32 or words. Each tap is padded with zeros to a whole vector.
  const std::byte* few = nullptr;
  int64_t few_stride = 0;

  Matrix out;  ///< raw sums, many by few
  bool accumulates = false;
};

/// With four of the many, twelve sums fill 16 registers.
inline constexpr int64_t kFewRows = 3;
inline constexpr int64_t kManyRows = 4;

struct InnerKernels {
  int64_t lanes = 0;  ///< elements of k in a vector
  std::array<void (*)(const InnerJob& job), kFewRows> by_few{};
};

/// `many` is a floating-point type, u8, i8 or `kWords`.
InnerKernels inner_kernels(Isa isa, DType many);

/// Makes units of `rows` gapless rows, of which a last unit's missing ones count as zeros.
using InterleaveKernel = void (*)(ConstMatrix from, int64_t rows, int64_t columns, std::byte* to,
                                  int64_t to_stride);
/// For a format of depth 2 or 4.
InterleaveKernel interleave_kernel(Isa isa, Dot dot);

}  // namespace bandloom::detail
