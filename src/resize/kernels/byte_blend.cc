// Sums of u8 rows with integer weights, for a kernel along the row to finish in f32.
#include <algorithm>
#include <cstring>

#include "resize/kernels/lookahead.h"
#include "simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "resize/kernels/byte_blend.cc"
#include <hwy/foreach_target.h>

#include "resize/kernels/tap_pairs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

// Puts the quarters of a `TapPair` back into the order of the row.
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

HWY_INLINE void store_levels(IntVector (&quarters)[4], float unit, float* dst) {
  const hn::ScalableTag<float> d;
  order_quarters(quarters);
  HWY_UNROLL(4)
  for (int q = 0; q < 4; ++q) {
    hn::StoreU(hn::Mul(hn::ConvertTo(d, quarters[q]), hn::Set(d, unit)), d, dst + q * kLanes<Ints>);
  }
}

void blend_bytes_by_shorts(const RowJob& job) {
  const float unit = 1.0F / static_cast<float>(1 << job.y->weight_bits);
  for (int64_t row = 0; row < job.rows; ++row) {
    const ShortTaps taps(job, row);
    const FreshRows fresh(job, row);
    const int16_t* weights = static_cast<const int16_t*>(job.y->weights) + taps.offset;
    auto* dst = static_cast<float*>(job.dst[row]);
    for_byte_vectors<1>(
        job.length, [&]<int>(int64_t at, int64_t, const auto& load_row) BANDLOOM_INLINE_LAMBDA {
          fresh.fetch<kVectorBytes>(at);
          IntVector sums[4] = {};
          for_tap_pairs(taps.count, [&](int64_t tap, int64_t next) BANDLOOM_INLINE_LAMBDA {
            const TapPair pair(load_row(taps.rows[tap], at), load_row(taps.rows[next], at));
            const ShortVector weight = broadcast_pair(weights + tap);
            HWY_UNROLL(4)
            for (int q = 0; q < 4; ++q) sums[q] = add_pairs(pair.quarter(q), weight, sums[q]);
          });
          store_levels(sums, unit, dst + at);
        });
  }
}

// Two weights are a ratio of small integers times a factor, so the sums stay 16 bits wide.
void blend_bytes_by_ratios(const RowJob& job) {
  const Shorts d;
  constexpr float kUnit = 1.0F / (1 << (16 + kShortRowBits));
  for (int64_t row = 0; row < job.rows; ++row) {
    const ShortTaps taps(job, row);
    const FreshRows fresh(job, row);
    const int16_t* factors = static_cast<const int16_t*>(job.y->weights) + taps.offset;
    const int16_t* ratios = job.y->byte_weights + taps.offset;
    auto* dst = static_cast<float*>(job.dst[row]);
    for_byte_vectors<4>(job.length, [&]<int kCount>(int64_t at, int64_t,
                                                    const auto& load_row) BANDLOOM_INLINE_LAMBDA {
      fresh.fetch<kCount * kVectorBytes>(at);
      ShortVector sums[kCount][2] = {};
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
        IntVector quarters[4];
        HWY_UNROLL(2)
        for (int half = 0; half < 2; ++half) {
          quarters[2 * half] = hn::ZipLower(Ints(), hn::Zero(d), sums[i][half]);
          quarters[2 * half + 1] = hn::ZipUpper(Ints(), hn::Zero(d), sums[i][half]);
        }
        store_levels(quarters, kUnit, dst + at + i * kVectorBytes);
      }
    });
  }
}

void add(ResizeKernels& kernels) {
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
