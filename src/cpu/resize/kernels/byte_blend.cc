// u8 with many taps: a blend of rows into 16-bit fixed point, then a filter along those rows.
#include <algorithm>
#include <cstring>

#include "cpu/resize/kernels/lookahead.h"
#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/kernels/byte_blend.cc"
#include <hwy/foreach_target.h>

#include "cpu/resize/kernels/tap_pairs-inl.h"
#include "cpu/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

// Stores the halves of a `TapPair` in the order of the row.
HWY_INLINE void store_halves(ShortVector first, ShortVector second, int16_t* dst) {
  const Shorts d;
#if HWY_MAX_BYTES >= 32
  const ShortVector even = hn::InterleaveEvenBlocks(d, first, second);
  const ShortVector odd = hn::InterleaveOddBlocks(d, first, second);
  first = kVectorBytes == 32 ? even : hn::ConcatLowerLower(d, odd, even);
  second = kVectorBytes == 32 ? odd : hn::ConcatUpperUpper(d, odd, even);
#endif
  hn::StoreU(first, d, dst);
  hn::StoreU(second, d, dst + kLanes<Shorts>);
}

void blend_bytes_by_shorts(const RowJob& job) {
  const int shift = job.y->weight_bits - kShortRowBits;
  const IntVector half = hn::Set(Ints(), 1 << (shift - 1));
  for (int64_t row = 0; row < job.rows; ++row) {
    const ShortTaps taps(job, row);
    const FreshRows fresh(job, row);
    const int16_t* weights = static_cast<const int16_t*>(job.y->weights) + taps.offset;
    auto* dst = static_cast<int16_t*>(job.dst[row]);
    for_byte_vectors<1>(
        job.length, [&]<int>(int64_t at, int64_t, const auto& load_row) BANDLOOM_INLINE_LAMBDA {
          fresh.fetch<kVectorBytes>(at);
          IntVector sums[4] = {half, half, half, half};
          for_tap_pairs(taps.count, [&](int64_t tap, int64_t next) BANDLOOM_INLINE_LAMBDA {
            const TapPair pair(load_row(taps.rows[tap], at), load_row(taps.rows[next], at));
            const ShortVector weight = broadcast_pair(weights + tap);
            HWY_UNROLL(4)
            for (int q = 0; q < 4; ++q) sums[q] = add_pairs(pair.quarter(q), weight, sums[q]);
          });
          const auto packed = [&](int q) BANDLOOM_INLINE_LAMBDA {
            return pack_in_blocks(Shorts(), hn::ShiftRightSame(sums[q], shift),
                                  hn::ShiftRightSame(sums[q + 1], shift));
          };
          store_halves(packed(0), packed(2), dst + at);
        });
  }
}

// Two weights are a ratio of small integers times a factor, so the sums stay 16 bits wide.
void blend_bytes_by_ratios(const RowJob& job) {
  const auto step = static_cast<int16_t>(1 << (kShortRowBits - job.y->weight_bits));
  const ShortVector half_step = hn::Set(Shorts(), step / 2);
  for (int64_t row = 0; row < job.rows; ++row) {
    const ShortTaps taps(job, row);
    const FreshRows fresh(job, row);
    const int16_t* factors = static_cast<const int16_t*>(job.y->weights) + taps.offset;
    const int16_t* ratios = job.y->byte_weights + taps.offset;
    auto* dst = static_cast<int16_t*>(job.dst[row]);
    for_byte_vectors<4>(job.length, [&]<int kCount>(int64_t at, int64_t,
                                                    const auto& load_row) BANDLOOM_INLINE_LAMBDA {
      fresh.fetch<kCount * kVectorBytes>(at);
      ShortVector sums[kCount][2];
      HWY_UNROLL(4)
      for (auto& halves : sums) halves[0] = halves[1] = half_step;
      for_tap_pairs(taps.count, [&](int64_t tap, int64_t next) BANDLOOM_INLINE_LAMBDA {
        const ShortVector ratio = broadcast_pair(ratios + tap);
        const ShortVector factor = broadcast_pair(factors + tap);
        HWY_UNROLL(4)
        for (int i = 0; i < kCount; ++i) {
          const int64_t from = at + i * kVectorBytes;
          const TapPair pair(load_row(taps.rows[tap], from), load_row(taps.rows[next], from));
          HWY_UNROLL(2)
          for (int half = 0; half < 2; ++half) {
            const ShortVector product = weigh_byte_pairs(pair.halves[half], ratio);
            sums[i][half] = hn::Add(sums[i][half], hn::MulFixedPoint15(product, factor));
          }
        }
      });
      HWY_UNROLL(4)
      for (int i = 0; i < kCount; ++i) {
        const ShortVector kept = hn::Set(Shorts(), -step);
        store_halves(hn::And(sums[i][0], kept), hn::And(sums[i][1], kept),
                     dst + at + i * kVectorBytes);
      }
    });
  }
}

void widen_shorts(const RowJob& job) {
  const hn::ScalableTag<float> d;
  const auto unit = hn::Set(d, 1.0F / (1 << kShortRowBits));
  const int64_t length = job.length;
  for (int64_t row = 0; row < job.rows; ++row) {
    const auto* src = static_cast<const int16_t*>(job.src[row]);
    auto* dst = static_cast<float*>(job.dst[row]);
    HWY_UNROLL(4)
    for (int64_t at = 0; at < length; at += kLanes<Ints>) {
      const auto levels = hn::PromoteTo(Ints(), hn::LoadU(hn::Rebind<int16_t, Ints>(), src + at));
      hn::StoreU(hn::Mul(hn::ConvertTo(d, levels), unit), d, dst + at);
    }
  }
}

// A 128-bit block holds one row's pair of pixels, with the two samples of each channel side by
// side. Four vectors of rows share each pair of weights.
constexpr int kPairVectors = 4;
constexpr int kRowsPerVector = kVectorBytes / 16;
using PairRows = RowBlock<int16_t, float, kPairVectors * kRowsPerVector>;

HWY_INLINE void pair_up(const PairRows& rows, int64_t channels, Range pixels, int16_t* pairs) {
  const auto next = static_cast<uint8_t>(2 * channels);
  const auto order = hn::Dup128VecFromValues(Bytes(), 0, 1, next, next + 1, 2, 3, next + 2,
                                             next + 3, 4, 5, next + 4, next + 5, 6, 7, 14, 15);
  for (int64_t at = pixels.begin * channels; at < pixels.end * channels; at += 2 * channels) {
    HWY_UNROLL(4)
    for (int v = 0; v < kPairVectors; ++v, pairs += kLanes<Shorts>) {
      const ShortVector both = join_blocks(Shorts(), [&](int block) BANDLOOM_INLINE_LAMBDA {
        return hn::LoadU(hn::Full128<int16_t>(), rows.src[v * kRowsPerVector + block] + at);
      });
      hn::Store(hn::BitCast(Shorts(), hn::TableLookupBytes(both, order)), Shorts(), pairs);
    }
  }
}

// `pairs` starts at position `first`.
HWY_INLINE void sum_pairs(const RowJob& job, const PairRows& rows, Range outputs, int64_t first,
                          const int16_t* pairs) {
  const hn::ScalableTag<float> d;
  const auto unit =
      hn::Set(d, 1.0F / static_cast<float>(1 << (job.x->weight_bits + kShortRowBits)));
  const Taps* const all_taps = job.x->taps;
  const auto* const all_weights = static_cast<const int16_t*>(job.x->weights);
  const int64_t channels = job.channels;
  int64_t at = (outputs.begin - job.out.begin) * channels;
  for (int64_t output = outputs.begin; output < outputs.end; ++output, at += channels) {
    const Taps taps = all_taps[output];
    const int16_t* weights = all_weights + taps.offset + output;
    const int16_t* const end = weights + taps.count;
    const int16_t* from = pairs + ((taps.first - first) >> 1) * kPairVectors * kLanes<Shorts>;
    IntVector sums[kPairVectors];
    set_to_zero(sums);
    // A filter that starts inside a pair starts with the zero that ends the one before.
    for (weights -= (taps.first - first) & 1; weights < end; weights += 2) {
      const ShortVector weight = broadcast_pair(weights);
      HWY_UNROLL(4)
      for (IntVector& sum : sums) {
        sum = add_pairs(hn::Load(Shorts(), from), weight, sum);
        from += kLanes<Shorts>;
      }
    }
    HWY_UNROLL(4)
    for (int v = 0; v < kPairVectors; ++v) {
      split_blocks(hn::Mul(hn::ConvertTo(d, sums[v]), unit),
                   [&](int block, auto pixel) BANDLOOM_INLINE_LAMBDA {
                     hn::StoreU(pixel, hn::Full128<float>(),
                                rows.dst[v * kRowsPerVector + block] + at);
                   });
    }
  }
}

void filter_short_pixels(const RowJob& job) {
  const Range* const reach = job.x->reach;
  auto* const pairs = reinterpret_cast<int16_t*>(job.transposed.data);
  for (int64_t row = 0; row < job.rows; row += int64_t{kPairVectors} * kRowsPerVector) {
    const PairRows rows(job, row);
    for (Range piece{0, job.out.begin}; piece.end < job.out.end;) {
      piece = next_piece(job, piece);
      // Pairs are in step with the first output, which has no zero before it.
      const int64_t first =
          reach[piece.begin].begin - ((reach[piece.begin].begin ^ job.x->taps[0].first) & 1);
      pair_up(rows, job.channels, {first - job.in.begin, reach[piece.end - 1].end - job.in.begin},
              pairs);
      sum_pairs(job, rows, piece, first, pairs);
    }
  }
}

void add(ResizeKernels& kernels) {
  kernels.widen_shorts = widen_shorts;
  kernels.filter_short_pixels = filter_short_pixels;
  kernels.blend_bytes_by_shorts = blend_bytes_by_shorts;
  kernels.blend_bytes_by_ratios = blend_bytes_by_ratios;
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void bandloom::detail::add_byte_blend_kernels(Isa isa, ResizeKernels& kernels) {
  BANDLOOM_FOR_ISA(isa, add)(kernels);
}
#endif
