// Convolutions, with the epilogue and the pixel shuffle in the store.
#include "ending.h"
#include "families.h"
#include "main_loop.h"

namespace bandloom::gpu {
namespace {

constexpr int kPatchRowsInWarp = kPatchSide * kWarp / kProductThreads;

// The sums of a square of positions, from one column of a group on.
struct InPicture {
  // Its `at` is that of position 0, 0.
  BANDLOOM_DEVICE Destination column(int index, Cell* member = nullptr) const {
    const ColumnMeaning& meaning = conv.meaning;
    const Quotient split = meaning.split(group * conv.columns + first_column + index);
    const Quotient in_block = meaning.block_width.divide(split.rest);
    const Cell place{conv.top + in_block.whole, conv.left + in_block.rest};
    if (member != nullptr) *member = place;
    return {{conv.out_strides.of(image, split.whole, place.row, place.column),
             conv.residual_strides.of(image, split.whole, place.row, place.column)},
            split.whole * meaning.of_channel + split.rest * meaning.of_member,
            meaning.of_channel,
            conv.columns - first_column - index};
  }

  BANDLOOM_DEVICE Destination at(int y, int x, int index) const {
    Cell member{};
    Destination to = column(index, &member);
    const int down = y * conv.block_height;
    const int across = x * conv.meaning.block_width.value();
    to.at = {to.at.out + conv.out_strides.of(0, 0, down, across),
             to.at.residual + conv.residual_strides.of(0, 0, down, across)};
    const auto holds = [](Span span, int value) {
      return value >= span.first && value - span.first < span.count;
    };
    if (!holds(conv.out_rows, down + member.row) ||
        !holds({0, conv.out_width}, across + member.column))
      to.count = 0;
    return to;
  }

  BANDLOOM_DEVICE Destination operator()(int row, int index) const {
    return at(top + row / kPatchSide, left + row % kPatchSide, index);
  }

  const Convolution& conv;
  int image;
  int group;
  int first_column;
  int top;
  int left;
};

// The operand A: a fragment's 16 rows are one row of positions, shifted by a tap.
template <class T>
class Patch {
 public:
  using Fragments = DenseFragments<kPatchRowsInWarp>;

  BANDLOOM_DEVICE Patch(const ConvJob& job, const InPicture& tile, std::byte* pixels)
      : job_(job),
        conv_(job.conv),
        tile_(tile),
        pixels_(pixels),
        row_step_(conv_.y.stride * job.patch_width.value() * job.pixel_bytes),
        own_(pixels + warp_index() * kPatchRowsInWarp * row_step_ +
             lane_index() % 16 * conv_.x.stride * job.pixel_bytes) {}

  /// Its copies join the main loop's first group.
  BANDLOOM_DEVICE void fill(int chunk) const {
    const Divisor units = job_.packed.units;
    BANDLOOM_UNROLL(1)
    for (int item = thread_index(); item < job_.patch_pixels.value() * units.value();
         item += kProductThreads) {
      const Quotient split = (job_.has_channels_inside ? units : job_.patch_pixels).divide(item);
      const int pixel = job_.has_channels_inside ? split.whole : split.rest;
      const int unit = job_.has_channels_inside ? split.rest : split.whole;
      const Quotient place = job_.patch_width.divide(pixel);
      const int y =
          conv_.y.source(conv_.y.start + tile_.top * conv_.y.stride + place.whole, conv_.mode);
      const int x =
          conv_.x.source(conv_.x.start + tile_.left * conv_.x.stride + place.rest, conv_.mode);
      const int channel = (chunk * units.value() + unit) * kUnitChannels;
      const bool exists =
          x >= 0 && y >= conv_.held_rows.first && y - conv_.held_rows.first < conv_.held_rows.count;
      const int count = exists ? std::min(std::max(conv_.depth - channel, 0), +kUnitChannels) : 0;
      const int64_t offset =
          conv_.in_strides.of(tile_.image, tile_.group * conv_.depth + channel, y, x);
      std::byte* const to = pixels_ + pixel * job_.pixel_bytes + unit * 16;
      if (job_.copies_async) {
        copy_async(to, count > 0 ? element_at<T>(conv_.in, offset) : job_.weights, 2 * count);
      } else {
        store_shared(reinterpret_cast<Pack<uint32_t, 4>*>(to), gathered(offset, count));
      }
    }
  }

  BANDLOOM_DEVICE void fetch(int /*step*/, int /*stage*/) const {}

  BANDLOOM_DEVICE void load(int step, int /*stage*/, int half, Fragments& to) const {
    BANDLOOM_UNROLL(2)
    for (int deep = 0; deep < 2; ++deep) {
      // Beyond the last unit the weights are zeros, so any will do.
      const int unit = std::min(8 * step + 4 * half + 2 * deep + lane_index() / 16,
                                job_.packed.chunk_depth / kUnitChannels - 1);
      const Quotient tap = job_.packed.units.divide(unit);
      const Quotient place = job_.packed.taps_across.divide(tap.whole);
      const int pixel =
          place.whole * conv_.y.dilation * job_.patch_width.value() + place.rest * conv_.x.dilation;
      const std::byte* const first = own_ + pixel * job_.pixel_bytes + tap.rest * 16;
      BANDLOOM_UNROLL(4)
      for (int row = 0; row < kPatchRowsInWarp; ++row)
        load_matrices<false>(to.words[row][deep], first + row * row_step_);
    }
  }

 private:
  BANDLOOM_DEVICE Pack<uint32_t, 4> gathered(int64_t offset, int count) const {
    float values[kUnitChannels];
    const auto read = [&]<class In>(In) {
      BANDLOOM_UNROLL(8)
      for (int i = 0; i < kUnitChannels; ++i) {
        values[i] = i < count ? widen(load_global(element_at<In>(
                                    conv_.in, offset + i * conv_.in_strides.channel)))
                              : 0;
      }
    };
    conv_.from == DType::f32 ? read(float{}) : read(T{});
    Pack<uint32_t, 4> pairs;
    BANDLOOM_UNROLL(4)
    for (int i = 0; i < 4; ++i) pairs.at[i] = narrow_pair<T>(values[2 * i], values[2 * i + 1]);
    return pairs;
  }

  const ConvJob& job_;
  const Convolution& conv_;
  const InPicture& tile_;
  std::byte* pixels_;
  int row_step_;
  const std::byte* own_;
};

template <class T, int kColumns>
BANDLOOM_KERNEL(kProductThreads, kColumns == 64 ? 2 : 3)
void convolve_patches(BANDLOOM_JOB ConvJob job) {
  using Weights = DenseOperand<kColumns, kColumns / kMmaRows>;
  const Convolution& conv = job.conv;
  const Quotient by_column = job.column_tiles.divide(block_index());
  const Quotient by_group = job.groups.divide(by_column.whole);
  const Quotient by_x = job.tiles_across.divide(by_group.whole);
  const Quotient by_y = job.tiles_down.divide(by_x.whole);
  const InPicture tile{conv,
                       by_y.whole,
                       by_group.rest,
                       by_column.rest * kColumns,
                       conv.y.positions.first + by_y.rest * kPatchSide,
                       conv.x.positions.first + by_x.rest * kPatchSide};
  const int depth = job.packed.chunk_depth;
  const Matrix packed{.size = conv.columns,
                      .depth = depth,
                      .stride = int64_t{depth} * job.packed.chunks,
                      .depth_stride = 1,
                      .copies_async = true};
  Patch<T> patch(job, tile, shared_memory() + kDenseStages * kColumns * kLineBytes);
  Sums<Patch<T>, Weights> sums = {};
  for (int chunk = 0; chunk < job.packed.chunks; ++chunk) {
    const int64_t first = tile.group * conv.columns * packed.stride + chunk * depth;
    const Weights weights(packed, element_at<T>(job.weights, first), tile.first_column, 0,
                          shared_memory());
    patch.fill(chunk);
    multiply_steps<T, kDenseStages>(patch, weights, 0, (depth + kStepDepth - 1) / kStepDepth, depth,
                                    sums);
  }
  const SumTile<kPatchSide * kPatchSide, kColumns> result(job.order);
  result.put(warp_index() * kPatchRowsInWarp * kPatchSide, 0, sums);
  result.store(conv.ending, tile,
               conv.meaning.has_channels_inside ? Divisor() : conv.meaning.block_width);
}

BANDLOOM_KERNEL(kThreads, 4) void pack_weights(BANDLOOM_JOB PackJob job) {
  const int index = block_index() * kThreads + thread_index();
  if (index >= job.count) return;
  int64_t offset = 0;
  store_global(job.to + index,
               job.find(index, offset) ? load_global(job.from + offset) : uint16_t{});
}

BANDLOOM_DEVICE int input_of(const VectorConvJob& job, const Window& window, int position,
                             int tap) {
  if (!job.weight.is_transposed) {
    return window.source(window.start + position * window.stride + tap * window.dilation,
                         job.conv.mode);
  }
  const int spread = position + window.start - tap * window.dilation;
  const int index = spread / window.stride;
  return spread >= 0 && index * window.stride == spread && index < window.size ? index : -1;
}

// A thread has four positions, a quarter of a row apart, of `kColumns` channels.
template <class T, int kColumns>
BANDLOOM_KERNEL(kThreads, 2)
void convolve_on_vector_units(BANDLOOM_JOB VectorConvJob job) {
  const Convolution& conv = job.conv;
  const WeightLayout& weight = job.weight;
  const int index = block_index() * kThreads + thread_index();
  if (index >= job.threads) return;
  const Quotient inner = job.inner.divide(index);
  const Quotient across = job.across.divide(inner.whole);
  const Quotient down = job.down.divide(across.whole);
  const Quotient outer = job.outer.divide(down.whole);
  const Quotient run = job.runs_in_group.divide(inner.rest + outer.rest);
  const InPicture tile{conv, outer.whole, run.whole, run.rest * kColumns, 0, 0};
  const int y = conv.y.positions.first + down.rest;
  const auto x_of = [&](int pixel) { return across.rest + pixel * job.across.value(); };
  const int count = conv.columns - tile.first_column;

  float sums[kVectorPixels][kColumns] = {};
  for (int tap_y = 0; tap_y < conv.y.taps; ++tap_y) {
    const int row = input_of(job, conv.y, y, tap_y);
    for (int tap_x = 0; tap_x < conv.x.taps && row >= 0; ++tap_x) {
      const T* pixels[kVectorPixels];
      BANDLOOM_UNROLL(4)
      for (int p = 0; p < kVectorPixels; ++p) {
        const int x = x_of(p) < conv.x.positions.count ? input_of(job, conv.x, x_of(p), tap_x) : -1;
        pixels[p] =
            x < 0 ? nullptr
                  : element_at<T>(conv.in,
                                  conv.in_strides.of(tile.image, tile.group * conv.depth, row, x));
      }
      const T* const weights = element_at<T>(
          job.weights, tile.group * weight.group_stride + tile.first_column * weight.output_stride +
                           tap_y * weight.y_stride + tap_x * weight.x_stride);
      BANDLOOM_UNROLL(1)
      for (int channel = 0; channel < conv.depth; ++channel) {
        float values[kVectorPixels];
        BANDLOOM_UNROLL(4)
        for (int p = 0; p < kVectorPixels; ++p) {
          values[p] = pixels[p] == nullptr
                          ? 0
                          : widen(load_global(pixels[p] + channel * conv.in_strides.channel));
        }
        BANDLOOM_UNROLL(8)
        for (int i = 0; i < kColumns; ++i) {
          const float factor = i < count
                                   ? widen(load_global(weights + channel * weight.input_stride +
                                                       i * weight.output_stride))
                                   : 0;
          BANDLOOM_UNROLL(4)
          for (int p = 0; p < kVectorPixels; ++p) sums[p][i] = fmaf(factor, values[p], sums[p][i]);
        }
      }
    }
  }

  // Registers cannot be indexed, and the epilogue is too long to unroll.
  float* const own = reinterpret_cast<float*>(shared_memory()) + thread_index();
  BANDLOOM_UNROLL(32)
  for (int i = 0; i < kVectorPixels * kColumns; ++i)
    store_shared(own + i * kThreads, sums[i / kColumns][i % kColumns]);
  BANDLOOM_UNROLL(1)
  for (int i = 0; i < kVectorPixels * kColumns; ++i) {
    finish_one(conv.ending, tile.at(y, x_of(i / kColumns), i % kColumns),
               load_shared(own + i * kThreads));
  }
}

template <class T>
Kernel<ConvJob> of_columns(int columns) {
  if (columns == 16) return &convolve_patches<T, 16>;
  return columns == 32 ? &convolve_patches<T, 32> : &convolve_patches<T, 64>;
}

}  // namespace

Kernel<ConvJob> kernel_for(const ConvJob& job) {
  return job.dtype == DType::f16 ? of_columns<Half>(job.tile_columns)
                                 : of_columns<BFloat>(job.tile_columns);
}

Kernel<PackJob> kernel_for(const PackJob& /*job*/) {
  return &pack_weights;
}

Kernel<VectorConvJob> kernel_for(const VectorConvJob& job) {
  return with_float_type(job.conv.from, [&]<class T>(T) {
    return job.columns_in_thread == 1 ? &convolve_on_vector_units<T, 1>
                                      : &convolve_on_vector_units<T, 8>;
  });
}

}  // namespace bandloom::gpu
