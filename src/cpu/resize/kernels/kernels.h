// The contract between the resize planner and its kernels. A kernel maps a batch of rows to a batch
// of rows, and never allocates, throws or starts threads.
//
// A row is pixels of `channels` interleaved elements. Kernels marked *loose* write only to scratch
// rows, and may touch `kRowSlackBefore` and `kRowSlackAfter` bytes around them. Every
// floating-point kernel but `dot` sums its taps from the last to the first with fused
// multiply-adds, so the choice among them does not change a bit.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "bandloom/cpu.h"
#include "core/dtypes.h"
#include "cpu/resize/kernels/walk_shape.h"
#include "cpu/resize/kernels/window_shape.h"
#include "ops/resize/band.h"

namespace bandloom::detail {

inline constexpr int64_t kRowSlackBefore = 64;
inline constexpr int64_t kRowSlackAfter = 256;

/// The fixed point of the u8 kernels with 16-bit sums: weights, and the sums.
inline constexpr int kShortWeightBits = 14;
inline constexpr int kShortRowBits = 6;
inline constexpr double kShortRowRounding = 0.5 / (1 << kShortRowBits);
/// The fixed point of Pillow's weights.
inline constexpr int kPillowWeightBits = 22;

/// A longer running sum in f32 drifts by more than the tolerance, so it is made in parts.
inline constexpr int64_t kMostTapsInOneSum = 4096;
inline constexpr int64_t kTapsPerPart = 1024;

/// A band as kernels read it. pack.h has the layouts of the tables.
struct BandView {
  const Taps* taps = nullptr;
  const Range* reach = nullptr;
  const int64_t* source = nullptr;
  const void* weights = nullptr;
  const int16_t* byte_weights = nullptr;
  int weight_bits = 0;

  const int64_t* window_starts = nullptr;
  const std::byte* windows = nullptr;
  const BlockEntry* block_entries = nullptr;
  bool overlaps = false;             // some position serves several outputs
  int64_t positions_per_output = 0;  // rounded up
  Range steady = {};                 // blocks whose vectors are all alike, and evenly spaced
  int64_t max_taps = 0;
  int64_t last_start = 0;       // the largest of `window_starts`
  int64_t largest_setback = 0;  // of a start behind an earlier one
};

/// In bytes.
struct PixelStrides {
  int64_t pixel = 0;
  int64_t channel = 0;
};

/// What a blend of rows should fetch before it is needed.
struct RowsToFetch {
  int64_t rows = 0;  ///< outputs whose rows are in src
  /// What an earlier step will read next. Each streamed row fetches `input_bytes` of it.
  uintptr_t input = 0;
  int64_t input_bytes = 0;
  int64_t row_stride = 0;  ///< in bytes between the positions of src, if that is the input
};

/// Room for kernels that transpose rows into lanes. Each half holds `pixels`.
struct TransposedPixels {
  std::byte* data = nullptr;
  int64_t pixels = 0;
};

/// Rows of sums that the blend of rows has for itself.
struct SpareRows {
  std::byte* rows = nullptr;
  int64_t count = 0;
  int64_t stride = 0;
  bool resumes = false;  ///< they hold what the output before `first_row` left there
};

/// The tensor's side of a gather or a scatter. Gather reads rows that start at `first_column`, and
/// a null row is all `fill`. Scatter writes rows that start at `kept_channels.begin`.
struct ScatteredPixels {
  PixelStrides strides;
  int64_t first_column = 0;
  Range kept_channels;
  const std::byte* fill = nullptr;
};

/// For the kernels of single pixels. `gain` and `offset` repeat for `channels` vectors.
struct ColourSteps {
  double full_scale = 1;
  bool alpha = false;
  bool linear_light = false;
  const void* gain = nullptr;
  const void* offset = nullptr;
};

struct RowJob {
  const void* const* src = nullptr;
  void* const* dst = nullptr;
  DType from = DType::f32;
  DType to = DType::f32;
  int64_t rows = 0;    // of dst
  int64_t length = 0;  // elements in a row of dst
  int64_t channels = 1;
  int64_t element_size = 0;  // of src
  bool stream = false;       // dst is a final output that should bypass the cache

  // Across rows: dst[i] is output `first_row + i` of `y`, and src[i] position `first_position + i`.
  const BandView* y = nullptr;
  int64_t first_row = 0;
  int64_t first_position = 0;
  int64_t end_position = 0;

  // Along a row: src rows start at position `in.begin` of `x`, and dst rows at `out.begin`.
  const BandView* x = nullptr;
  Range in;
  Range out;
  int64_t readable = 0;  // elements that may be read from a src row, at least those of `in`

  // Each of these is for one family of kernels.
  RowsToFetch ahead;
  TransposedPixels transposed;
  SpareRows spare;
  ScatteredPixels scattered;
  ColourSteps colour;
};

using RowKernel = void (*)(const RowJob&);

/// [taps / 2 - 1][reading]
using WalkKernels = std::array<std::array<RowKernel, kReadings>, 2>;

template <class T>
struct PerType {
  std::array<T, kDTypes.size()> items{};

  T& operator[](DType dtype) { return items[static_cast<size_t>(dtype)]; }
  const T& operator[](DType dtype) const { return items[static_cast<size_t>(dtype)]; }
};

/// One instruction set's kernels. Null where a combination does not exist.
struct ResizeKernels {
  int64_t vector_bytes = 0;
  int64_t permute_bytes = 0;  // the widest free permute of bytes

  // Floating point. [from][to], where one of the two is the type of the sums.
  PerType<PerType<RowKernel>> blend;
  PerType<PerType<RowKernel>> convert;
  // To f32, by the type of src; loose. Every output has a tap.
  PerType<RowKernel> overlapping_blend;
  // By the type of src; loose. Every output has a tap, and no end of the taps moves back. It may be
  // given the positions of a batch in pieces, the last first. With spare rows, one for each output
  // that is open at a time, it sums in parts.
  PerType<RowKernel> accumulate;
  // Along rows, by the type of src; all loose.
  PerType<std::array<RowKernel, kWindowKinds>> window;
  PerType<RowKernel> across_channels;
  PerType<RowKernel> few_channels;  // up to four, from a narrower type than f32
  PerType<RowKernel> across_rows;
  PerType<RowKernel> dot;
  RowKernel long_filter = nullptr;  // f32
  // Both axes at once, by the type of src and dst. One or two taps, and a vector of channels or
  // more.
  PerType<RowKernel> corners;
  // Likewise with fewer channels, from the table of a fixed window. [vectors in it - 1].
  PerType<std::array<RowKernel, 2>> bilinear;
  // Likewise with up to four taps, and for u8 too.
  PerType<WalkKernels> walk;
  // From f32, by the type of dst: only what enlarges volumes.
  PerType<WalkKernels> walk_from_sums;
  // The same along rows alone, from f32 and by the type of dst.
  PerType<WalkKernels> along;

  // u8 with integer weights.
  RowKernel blend_bytes_by_shorts = nullptr;   // loose
  RowKernel blend_bytes_by_ratios = nullptr;   // loose
  RowKernel filter_short_pixels = nullptr;     // loose; 3 or 4 channels, to f32
  RowKernel widen_shorts = nullptr;            // loose
  RowKernel window_bytes_to_shorts = nullptr;  // loose
  RowKernel blend_shorts_to_bytes = nullptr;
  RowKernel pillow_across_rows = nullptr;      // loose
  RowKernel pillow_across_channels = nullptr;  // loose
  RowKernel pillow_blend = nullptr;

  // Nearest, on raw bytes; rows may share a src. [vectors in a window - 1].
  std::array<RowKernel, 2> pick_words{};
  std::array<RowKernel, 2> pick_bytes{};
  std::array<RowKernel, 4> pick_doubled{};  // [log2 of the bytes in a pixel]
  RowKernel pick_pixels = nullptr;
  RowKernel copy_rows = nullptr;

  RowKernel gather = nullptr;  // loose
  RowKernel scatter = nullptr;

  // Per pixel, by the type of the sums; loose, and src must be scratch too.
  PerType<RowKernel> decode;
  PerType<RowKernel> encode;
  PerType<RowKernel> affine;
};

const ResizeKernels& resize_kernels(Isa isa);

// One for each kernel file.
void add_blend_kernels(Isa isa, ResizeKernels& kernels);
void add_window_kernels(Isa isa, ResizeKernels& kernels);
void add_column_kernels(Isa isa, ResizeKernels& kernels);
void add_corners_kernels(Isa isa, ResizeKernels& kernels);
void add_bilinear_kernels(Isa isa, ResizeKernels& kernels);
void add_float_walk_kernels(Isa isa, ResizeKernels& kernels);
void add_byte_walk_kernels(Isa isa, ResizeKernels& kernels);
void add_accumulate_kernels(Isa isa, ResizeKernels& kernels);
void add_long_filter_kernels(Isa isa, ResizeKernels& kernels);
void add_overlapping_blend_kernels(Isa isa, ResizeKernels& kernels);
void add_byte_blend_kernels(Isa isa, ResizeKernels& kernels);
void add_byte_window_kernels(Isa isa, ResizeKernels& kernels);
void add_pillow_kernels(Isa isa, ResizeKernels& kernels);
void add_pick_kernels(Isa isa, ResizeKernels& kernels);
void add_stride_kernels(Isa isa, ResizeKernels& kernels);
void add_pixel_kernels(Isa isa, ResizeKernels& kernels);

}  // namespace bandloom::detail
