// u8 with integer weights. Taps are taken in pairs, so that one instruction multiplies two 16-bit
// samples by two 16-bit weights and adds both to a 32-bit sum.
#include <algorithm>
#include <cstring>

#include "resize/kernels/row_blocks.h"
#include "simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "resize/kernels/bytes.cc"
#include <hwy/foreach_target.h>

#include "resize/kernels/across_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

using Bytes = hn::ScalableTag<uint8_t>;
using Shorts = hn::ScalableTag<int16_t>;
using Ints = hn::ScalableTag<int32_t>;
using ByteVector = hn::Vec<Bytes>;
using ShortVector = hn::Vec<Shorts>;
using IntVector = hn::Vec<Ints>;

HWY_INLINE IntVector add_pairs(ShortVector samples, ShortVector weights, IntVector sums) {
#if HWY_TARGET == HWY_AVX3_ZEN4
  return IntVector{_mm512_dpwssd_epi32(sums.raw, samples.raw, weights.raw)};
#else
  return hn::Add(sums, hn::WidenMulPairwiseAdd(Ints(), samples, weights));
#endif
}

HWY_INLINE ShortVector broadcast_pair(const int16_t* weights) {
  int32_t pair = 0;
  hwy::CopyBytes<sizeof(pair)>(weights, &pair);
  return hn::BitCast(Shorts(), hn::Set(Ints(), pair));
}

/// Saturates and packs each 128-bit block of `a` and then of `b` into that block of the result.
template <class D, class V>
HWY_INLINE hn::Vec<D> pack_in_blocks(D d, V a, V b) {
  if constexpr (kVectorBytes == 16) {
    return hn::OrderedDemote2To(d, a, b);
  } else {
    return hn::ReorderDemote2To(d, a, b);
  }
}

// Calls `take(tap, pairs)` for each two taps. In every 128-bit block, `pairs[q]` holds quarter q of
// that block's bytes from both rows. An odd count pairs its last row with itself and a zero weight.
template <class Load, class Take>
HWY_INLINE void for_tap_pairs(int64_t count, const Load& load_tap, const Take& take) {
  const Bytes d;
  const auto pair = [&](int64_t tap, ByteVector a, ByteVector b) BANDLOOM_INLINE_LAMBDA {
    const ByteVector low = hn::InterleaveLower(d, a, b);
    const ByteVector high = hn::InterleaveUpper(d, a, b);
    const ByteVector zero = hn::Zero(d);
    const ShortVector pairs[4] = {hn::BitCast(Shorts(), hn::InterleaveLower(d, low, zero)),
                                  hn::BitCast(Shorts(), hn::InterleaveUpper(d, low, zero)),
                                  hn::BitCast(Shorts(), hn::InterleaveLower(d, high, zero)),
                                  hn::BitCast(Shorts(), hn::InterleaveUpper(d, high, zero))};
    take(tap, pairs);
  };
  for (int64_t tap = 0; tap < count; tap += 2) {
    pair(tap, load_tap(tap), load_tap(std::min(tap + 1, count - 1)));
  }
}

// Calls `step(at, count, load_row)` for each vector of bytes in a row. A ragged end is covered by a
// vector that overlaps the one before, unless the row is shorter than a vector.
template <class Step>
HWY_INLINE void for_byte_vectors(int64_t length, const Step& step) {
  if (length < kVectorBytes) {
    step(0, length, [&](const void* row, int64_t) HWY_ATTR {
      return load_first(Bytes(), static_cast<const uint8_t*>(row), length);
    });
    return;
  }
  for (int64_t at = 0; at < length; at += kVectorBytes) {
    step(std::min(at, length - kVectorBytes), kVectorBytes,
         [](const void* row, int64_t from) BANDLOOM_INLINE_LAMBDA {
           return hn::LoadU(Bytes(), static_cast<const uint8_t*>(row) + from);
         });
  }
}

/// One output of a band with 16-bit weights, and the rows that it reads.
struct ShortTaps {
  const void* const* rows;
  int64_t count;
  int64_t offset;

  HWY_INLINE ShortTaps(const RowJob& job, int64_t row) {
    const Taps& taps = job.y->taps[job.first_row + row];
    rows = job.src + (taps.first - job.first_position);
    count = taps.count;
    offset = taps.offset + job.first_row + row;
  }
};

// Puts the quarters of `for_tap_pairs` back into the order of the row.
template <class V>
HWY_INLINE void order_quarters(V (&v)[4]) {
#if HWY_MAX_BYTES >= 32
  const hn::DFromV<V> d;
  const V even[2] = {hn::InterleaveEvenBlocks(d, v[0], v[1]),
                     hn::InterleaveEvenBlocks(d, v[2], v[3])};
  const V odd[2] = {hn::InterleaveOddBlocks(d, v[0], v[1]), hn::InterleaveOddBlocks(d, v[2], v[3])};
  const bool two_blocks = kVectorBytes == 32;
  v[0] = two_blocks ? even[0] : hn::ConcatLowerLower(d, even[1], even[0]);
  v[1] = two_blocks ? even[1] : hn::ConcatLowerLower(d, odd[1], odd[0]);
  v[2] = two_blocks ? odd[0] : hn::ConcatUpperUpper(d, even[1], even[0]);
  v[3] = two_blocks ? odd[1] : hn::ConcatUpperUpper(d, odd[1], odd[0]);
#else
  (void)v;
#endif
}

// Loose: a row shorter than a vector of bytes still gets four vectors.
void blend_bytes_to_f32(const RowJob& job) {
  const hn::ScalableTag<float> d;
  const auto unit = hn::Set(d, 1.0F / static_cast<float>(1 << job.y->weight_bits));
  for (int64_t row = 0; row < job.rows; ++row) {
    const ShortTaps taps(job, row);
    const int16_t* weights = static_cast<const int16_t*>(job.y->weights) + taps.offset;
    auto* dst = static_cast<float*>(job.dst[row]);
    for_byte_vectors(job.length, [&](int64_t at, int64_t,
                                     const auto& load_row) BANDLOOM_INLINE_LAMBDA {
      IntVector sums[4] = {hn::Zero(Ints()), hn::Zero(Ints()), hn::Zero(Ints()), hn::Zero(Ints())};
      for_tap_pairs(
          taps.count,
          [&](int64_t tap) BANDLOOM_INLINE_LAMBDA { return load_row(taps.rows[tap], at); },
          [&](int64_t tap, const ShortVector(&pairs)[4]) BANDLOOM_INLINE_LAMBDA {
            const ShortVector weight = broadcast_pair(weights + tap);
            HWY_UNROLL(4)
            for (int q = 0; q < 4; ++q) sums[q] = add_pairs(pairs[q], weight, sums[q]);
          });
      order_quarters(sums);
      HWY_UNROLL(4)
      for (int q = 0; q < 4; ++q) {
        hn::StoreU(hn::Mul(hn::ConvertTo(d, sums[q]), unit), d, dst + at + q * kLanes<Ints>);
      }
    });
  }
}

// Pillow's arithmetic on one vector of bytes. Its 22-bit weights come as two 16-bit halves.
template <class Load>
HWY_INLINE ByteVector pillow_sum(const BandView& band, int64_t offset, int64_t count,
                                 const Load& load_tap) {
  const int16_t* low_weights = static_cast<const int16_t*>(band.weights) + offset;
  const int16_t* high_weights = band.high_weights + offset;
  const IntVector half = hn::Set(Ints(), 1 << (kPillowWeightBits - 1));
  const IntVector zero = hn::Zero(Ints());
  IntVector low[4] = {half, half, half, half};
  IntVector high[4] = {zero, zero, zero, zero};
  for_tap_pairs(count, load_tap,
                [&](int64_t tap, const ShortVector(&pairs)[4]) BANDLOOM_INLINE_LAMBDA {
                  const ShortVector low_weight = broadcast_pair(low_weights + tap);
                  const ShortVector high_weight = broadcast_pair(high_weights + tap);
                  HWY_UNROLL(4)
                  for (int q = 0; q < 4; ++q) {
                    low[q] = add_pairs(pairs[q], low_weight, low[q]);
                    high[q] = add_pairs(pairs[q], high_weight, high[q]);
                  }
                });
  const auto level = [&](int q) BANDLOOM_INLINE_LAMBDA {
    return hn::ShiftRight<kPillowWeightBits>(hn::Add(low[q], hn::ShiftLeft<16>(high[q])));
  };
  return pack_in_blocks(Bytes(), pack_in_blocks(Shorts(), level(0), level(1)),
                        pack_in_blocks(Shorts(), level(2), level(3)));
}

void pillow_blend(const RowJob& job) {
  const BandView band = *job.y;
  for (int64_t row = 0; row < job.rows; ++row) {
    const ShortTaps taps(job, row);
    auto* dst = static_cast<uint8_t*>(job.dst[row]);
    for_byte_vectors(
        job.length, [&](int64_t at, int64_t count, const auto& load_row) BANDLOOM_INLINE_LAMBDA {
          const ByteVector levels = pillow_sum(
              band, taps.offset, taps.count,
              [&](int64_t tap) BANDLOOM_INLINE_LAMBDA { return load_row(taps.rows[tap], at); });
          put_first(levels, dst + at, count);
        });
  }
}

void pillow_across_rows(const RowJob& job) {
  const BandView band = *job.x;
  const int64_t pixel = job.channels * kVectorBytes;
  filter_across_rows<uint8_t>(
      job, [&](const uint8_t* src, int64_t first, uint8_t* dst, Range outputs) HWY_ATTR {
        for (int64_t output = outputs.begin; output < outputs.end; ++output, dst += pixel) {
          const Taps taps = band.taps[output];
          const uint8_t* from = src + (taps.first - first) * pixel;
          for (int64_t at = 0; at < pixel; at += kVectorBytes) {
            const ByteVector levels = pillow_sum(
                band, taps.offset + output, taps.count, [&](int64_t tap) BANDLOOM_INLINE_LAMBDA {
                  return hn::Load(Bytes(), from + tap * pixel + at);
                });
            hn::Store(levels, Bytes(), dst + at);
          }
        }
      });
}

/// The bytes of `window` at `indices`, or 0 for the odd ones, whose indices have the top bit set.
HWY_INLINE ShortVector pick_pairs(ByteVector window, ByteVector indices) {
#if HWY_TARGET == HWY_AVX3_ZEN4
  constexpr uint64_t kEvenBytes = 0x5555555555555555;
  return ShortVector{_mm512_maskz_permutexvar_epi8(kEvenBytes, indices.raw, window.raw)};
#else
  return hn::BitCast(Shorts(), hn::TableLookupBytesOr0(window, indices));
#endif
}

template <int kPairs, int kRows>
HWY_NOINLINE void window_byte_rows(const RowJob& job, int64_t first_row) {
  constexpr int64_t kStep = kLanes<Shorts>;
  constexpr int64_t kWidth = kLanes<PermutableBytes>;
  constexpr int64_t kWindows = kVectorBytes / kWidth;
  constexpr int kShift = kShortWeightBits - kShortRowBits;
  const RowBlock<uint8_t, int16_t, kRows> rows(job, first_row);
  const int64_t channels = job.channels;
  const int64_t pairs = kPairs > 0 ? kPairs : (job.x->max_taps + 1) / 2;
  const int64_t readable = job.readable;
  const int64_t last_whole = readable - kWidth - (pairs - 1) * 2 * channels;
  const int64_t origin = job.in.begin * channels;
  const int64_t first_group = job.out.begin * channels / kStep;
  const int64_t length = job.length;
  const int64_t table_step = 2 * (pairs + 1) * kVectorBytes;
  const int64_t* starts = job.x->window_starts + first_group * kWindows;
  const auto* table = reinterpret_cast<const uint8_t*>(job.x->windows) + first_group * table_step;

  const auto group = [&](int64_t at, const auto& load_window) BANDLOOM_INLINE_LAMBDA {
    const auto entry = [&](int64_t i) BANDLOOM_INLINE_LAMBDA {
      return hn::Load(Bytes(), table + i * kVectorBytes);
    };
    IntVector sums[kRows][2];
    HWY_UNROLL(4)
    for (auto& row : sums) row[0] = row[1] = hn::Set(Ints(), 1 << (kShift - 1));
    for (int64_t pair = 0; pair < pairs; ++pair) {
      HWY_UNROLL(4)
      for (int row = 0; row < kRows; ++row) {
        const auto part = [&](int64_t i) BANDLOOM_INLINE_LAMBDA {
          return load_window(rows.src[row], starts[i] - origin + 2 * pair * channels);
        };
#if HWY_TARGET == HWY_AVX3_ZEN4
        const ByteVector window = part(0);
#else
        const ByteVector window = join_blocks(Bytes(), part);
#endif
        HWY_UNROLL(2)
        for (int half = 0; half < 2; ++half) {
          sums[row][half] =
              add_pairs(pick_pairs(window, entry(half)),
                        hn::BitCast(Shorts(), entry(2 + 2 * pair + half)), sums[row][half]);
        }
      }
    }
    HWY_UNROLL(4)
    for (int row = 0; row < kRows; ++row) {
      hn::StoreU(pack_in_blocks(Shorts(), hn::ShiftRight<kShift>(sums[row][0]),
                                hn::ShiftRight<kShift>(sums[row][1])),
                 Shorts(), rows.dst[row] + at);
    }
  };

  for (int64_t at = first_group * kStep - job.out.begin * channels; at < length;
       at += kStep, table += table_step, starts += kWindows) {
    const auto [least, most] = std::minmax_element(starts, starts + kWindows);
    if (HWY_LIKELY(*least >= origin && *most - origin <= last_whole)) {
      group(at, [&](const uint8_t* row, int64_t from)
                    BANDLOOM_INLINE_LAMBDA { return hn::LoadU(PermutableBytes(), row + from); });
    } else {
      group(at, [&](const uint8_t* row, int64_t from)
                    HWY_ATTR { return load_clipped(PermutableBytes(), row, from, readable); });
    }
  }
}

void window_bytes_to_shorts(const RowJob& job) {
  const auto block = job.x->max_taps <= 2 ? window_byte_rows<1, kRowsPerBlock>
                                          : window_byte_rows<0, kRowsPerBlock>;
  for_row_blocks(job, block, window_byte_rows<0, 1>);
}

// Each product keeps `kShortRowBits - 1` fractional bits. src is scratch, so whole vectors are
// read.
template <int kTaps>
HWY_INLINE void blend_short_row(const ShortTaps& taps, const int16_t* weights, uint8_t* dst,
                                int64_t length, bool stream) {
  const Shorts d;
  const int64_t count = kTaps > 0 ? kTaps : taps.count;
  const void* held_rows[HWY_MAX(kTaps, 1)] = {};
  ShortVector held_weights[HWY_MAX(kTaps, 1)] = {};
  HWY_UNROLL(4)
  for (int tap = 0; tap < kTaps; ++tap) {
    held_rows[tap] = taps.rows[tap];
    held_weights[tap] = hn::Set(d, weights[tap]);
  }
  const auto levels = [&](int64_t at) BANDLOOM_INLINE_LAMBDA {
    constexpr int kShift = kShortRowBits - 1;
    ShortVector low = hn::Set(d, 1 << (kShift - 1));
    ShortVector high = low;
    HWY_UNROLL(4)
    for (int64_t tap = 0; tap < count; ++tap) {
      const auto* row =
          static_cast<const int16_t*>(kTaps > 0 ? held_rows[tap] : taps.rows[tap]) + at;
      const ShortVector weight = kTaps > 0 ? held_weights[tap] : hn::Set(d, weights[tap]);
      low = hn::Add(low, hn::MulFixedPoint15(hn::LoadU(d, row), weight));
      high = hn::Add(high, hn::MulFixedPoint15(hn::LoadU(d, row + kLanes<Shorts>), weight));
    }
    return hn::OrderedDemote2To(Bytes(), hn::ShiftRight<kShift>(low), hn::ShiftRight<kShift>(high));
  };
  const WholeLines lines =
      stream ? WholeLines::of(dst, length) : WholeLines{0, length / kVectorBytes * kVectorBytes};
  for (int64_t at = lines.begin; at < lines.end; at += kVectorBytes)
    put(levels(at), dst + at, stream);
  for (const Range end : {Range{0, lines.begin}, Range{lines.end, length}}) {
    for (int64_t at = end.begin; at < end.end; at += kVectorBytes) {
      put_first(levels(at), dst + at, end.end - at);
    }
  }
}

void blend_shorts_to_bytes(const RowJob& job) {
  for (int64_t row = 0; row < job.rows; ++row) {
    const ShortTaps taps(job, row);
    const int16_t* weights = static_cast<const int16_t*>(job.y->weights) + taps.offset;
    auto* dst = static_cast<uint8_t*>(job.dst[row]);
    if (taps.count == 2) {
      blend_short_row<2>(taps, weights, dst, job.length, job.stream);
    } else if (taps.count == 4) {
      blend_short_row<4>(taps, weights, dst, job.length, job.stream);
    } else {
      blend_short_row<0>(taps, weights, dst, job.length, job.stream);
    }
  }
}

void add(ResizeKernels& kernels) {
  kernels.blend_bytes_to_f32 = blend_bytes_to_f32;
  kernels.window_bytes_to_shorts = window_bytes_to_shorts;
  kernels.blend_shorts_to_bytes = blend_shorts_to_bytes;
  kernels.pillow_across_rows = pillow_across_rows;
  kernels.pillow_blend = pillow_blend;
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void bandloom::detail::add_byte_kernels(Isa isa, ResizeKernels& kernels) {
  BANDLOOM_FOR_ISA(isa, add)(kernels);
}
#endif
