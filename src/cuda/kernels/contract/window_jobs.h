// The arguments of the kernels that slide a window over pictures: convolutions, pools and pads.
#pragma once

#include "bandloom/conv.h"
#include "matmul_jobs.h"

namespace bandloom::gpu {

/// At position p, tap t reads `start + p * stride + t * dilation`.
struct Window {
  int size = 1;  ///< of the input
  int taps = 1;
  int start = 0;
  int stride = 1;
  int dilation = 1;
  Span positions = {0, 1};  ///< that the launch computes

  /// The input that stands at `index`, or -1 for a zero.
  constexpr int source(int index, PaddingMode mode) const {
    if (index >= 0 && index < size) return index;
    if (mode == PaddingMode::zeros) return -1;
    if (mode == PaddingMode::replicate || size == 1) return index < 0 ? 0 : size - 1;
    const int period = mode == PaddingMode::circular ? size : 2 * (size - 1);
    const int phase = (index % period + period) % period;
    return phase < size ? phase : period - phase;
  }
};

struct PictureStrides {
  int64_t image = 0;
  int64_t channel = 0;
  int64_t y = 0;
  int64_t x = 0;

  constexpr int64_t of(int n, int c, int row, int column) const {
    return n * image + c * channel + row * y + column * x;
  }
};

/// A product's columns are the output's channels times the *members* of a block of pixels. A block
/// is larger than one pixel under a shuffle, and for a transposed convolution.
struct ColumnMeaning {
  Divisor channels;
  Divisor members;
  Divisor block_width;
  bool has_channels_inside = false;
  /// The weight and the bias of a column belong to `channel * of_channel + member * of_member`.
  int of_channel = 1;
  int of_member = 0;

  /// Its `whole` is the channel, and its `rest` the member.
  constexpr Quotient split(int column) const {
    if (!has_channels_inside) return members.divide(column);
    const Quotient parts = channels.divide(column);
    return {parts.rest, parts.whole};
  }
};

struct Convolution {
  const void* in = nullptr;
  DType from = DType::f16;
  PictureStrides in_strides;
  Window y;
  Window x;
  PaddingMode mode = PaddingMode::zeros;
  Span held_rows = {};  ///< of the input; no position that counts reads another
  int depth = 1;        ///< of a group
  int columns = 1;

  Ending ending;
  ColumnMeaning meaning;
  int block_height = 1;
  int top = 0;  ///< the first block's place in the output
  int left = 0;
  Span out_rows = {};
  int out_width = 1;
  PictureStrides out_strides;
  PictureStrides residual_strides;
};

inline constexpr int kPatchSide = 16;
/// 16 bytes.
inline constexpr int kUnitChannels = 8;

/// The weights are [column][chunk][tap][unit][8]. A chunk is as many channels as fit a patch.
struct PackedShape {
  int chunks = 1;
  Divisor units;  ///< of a chunk
  Divisor taps_across;
  int chunk_depth = 0;
};

/// An implicit product on tensor cores. A block keeps the input of 16 by 16 positions, its *patch*,
/// in shared memory, and each tap reads its rows of A from there.
struct ConvJob {
  Convolution conv;
  DType dtype = DType::f16;  ///< of the products
  const void* weights = nullptr;
  PackedShape packed;
  int tile_columns = 64;  ///< 16, 32 or 64
  bool copies_async = false;
  bool has_channels_inside = false;
  Divisor patch_width;
  Divisor patch_pixels;
  int pixel_bytes = 16;  ///< an odd number of units, so that a fragment's rows share no bank
  StoreOrder order = StoreOrder::wide;
  Divisor column_tiles;
  Divisor groups;
  Divisor tiles_across;
  Divisor tiles_down;
};

/// A weight as torch has it, whichever way it is applied.
struct WeightLayout {
  int64_t output_stride = 0;
  int64_t input_stride = 0;
  int64_t group_stride = 0;
  int64_t y_stride = 0;
  int64_t x_stride = 0;
  int height = 1;
  int width = 1;
  Divisor outputs;  ///< of a group
  bool is_transposed = false;
};

struct PackJob {
  const uint16_t* from = nullptr;
  uint16_t* to = nullptr;
  WeightLayout weight;
  ColumnMeaning meaning;
  PackedShape packed;
  int block_height = 1;
  int taps_down = 1;
  int depth = 1;
  int count = 0;

  /// Whether element `index` of the packing is a weight, and not a zero that pads it.
  constexpr bool find(int index, int64_t& offset) const {
    const int row = packed.chunks * packed.chunk_depth;
    const Quotient unit = packed.units.divide(index % packed.chunk_depth / kUnitChannels);
    const int chunk = index % row / packed.chunk_depth;
    const int input =
        (chunk * packed.units.value() + unit.rest) * kUnitChannels + index % kUnitChannels;
    const Quotient column = meaning.split(index / row);
    const Quotient output =
        weight.outputs.divide(column.whole * meaning.of_channel + column.rest * meaning.of_member);
    Quotient tap = packed.taps_across.divide(unit.whole);
    if (weight.is_transposed) {
      const Quotient member = meaning.block_width.divide(column.rest);
      tap = {
          (taps_down - 1 - tap.whole) * block_height + member.whole,
          (packed.taps_across.value() - 1 - tap.rest) * meaning.block_width.value() + member.rest};
    }
    offset = output.whole * weight.group_stride + output.rest * weight.output_stride +
             input * weight.input_stride + tap.whole * weight.y_stride + tap.rest * weight.x_stride;
    return input < depth && tap.whole < weight.height && tap.rest < weight.width;
  }
};

inline constexpr int kVectorPixels = 4;

/// On the vector units, with any window and any groups. A transposed one has a position for each
/// output, and taps of `(position + start - t * dilation) / stride` where that is whole.
struct VectorConvJob {
  Convolution conv;
  const void* weights = nullptr;
  WeightLayout weight;
  int columns_in_thread = 8;  ///< or 1
  Divisor runs_in_group;      ///< of that many columns
  /// From the fastest, a thread's index counts these, and then images. The runs of all groups are
  /// either inner or outer.
  Divisor inner;
  Divisor across;
  Divisor down;
  Divisor outer;
  int threads = 0;
};

enum class Pooling : uint8_t { copy, sum, mean, mean_with_padding, max, min };

/// Over channels, rows and columns at once.
struct PoolJob {
  const void* in = nullptr;
  void* out = nullptr;
  DType from = DType::f32;
  DType to = DType::f32;
  Pooling pooling = Pooling::copy;
  PaddingMode mode = PaddingMode::zeros;
  float fill = 0;
  Window windows[3];
  int padded_ends[3] = {};
  PictureStrides in_strides;
  PictureStrides out_strides;
  /// The output's axes, the innermost in memory first, and their positions.
  int order[3] = {};
  Divisor counts[3];
  int lanes = 1;  ///< that share an output: 1 or a warp
  int outputs = 0;
};

}  // namespace bandloom::gpu
