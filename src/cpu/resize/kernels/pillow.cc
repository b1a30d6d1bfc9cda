// Pillow's arithmetic: 22-bit weights, and a u8 result after each pass.
#include <algorithm>
#include <cstring>

#include "cpu/resize/kernels/lookahead.h"
#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/kernels/pillow.cc"
#include <hwy/foreach_target.h>

#include "cpu/resize/kernels/across_rows-inl.h"
#include "cpu/resize/kernels/tap_pairs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

// One vector of bytes. A weight is `low + (high << 16)`; the sum has 32 bits, so that of the high
// parts may wrap around in 16.
template <class Load>
HWY_INLINE ByteVector pillow_sum(const BandView& band, int64_t offset, int64_t count,
                                 const Load& load_tap) {
  const int16_t* low_weights = static_cast<const int16_t*>(band.weights) + offset;
  const int16_t* high_weights = band.byte_weights + offset;
  const ShortVector half = hn::Set(Shorts(), 1 << (kPillowWeightBits - 17));
  IntVector low[4];
  set_to_zero(low);
  ShortVector high[2] = {half, half};
  for_tap_pairs(count, [&](int64_t tap, int64_t next) BANDLOOM_INLINE_LAMBDA {
    const TapPair pair(load_tap(tap), load_tap(next));
    const ShortVector low_weight = broadcast_pair(low_weights + tap);
    const ShortVector high_weight = broadcast_pair(high_weights + tap);
    HWY_UNROLL(4)
    for (int q = 0; q < 4; ++q) low[q] = add_pairs(pair.quarter(q), low_weight, low[q]);
    HWY_UNROLL(2)
    for (int i = 0; i < 2; ++i)
      high[i] = hn::Add(high[i], weigh_byte_pairs(pair.halves[i], high_weight));
  });
  const auto levels = [&](int i) BANDLOOM_INLINE_LAMBDA {
    const ShortVector carried = pack_in_blocks(Shorts(), hn::ShiftRight<16>(low[2 * i]),
                                               hn::ShiftRight<16>(low[2 * i + 1]));
    return hn::ShiftRight<kPillowWeightBits - 16>(hn::Add(high[i], carried));
  };
  return pack_in_blocks(Bytes(), levels(0), levels(1));
}

void pillow_blend(const RowJob& job) {
  const BandView band = *job.y;
  for (int64_t row = 0; row < job.rows; ++row) {
    const ShortTaps taps(job, row);
    auto* dst = static_cast<uint8_t*>(job.dst[row]);
    for_byte_vectors<1>(job.length, [&]<int>(int64_t at, int64_t count,
                                             const auto& load_row) BANDLOOM_INLINE_LAMBDA {
      const ByteVector levels = pillow_sum(
          band, taps.offset, taps.count,
          [&](int64_t tap) BANDLOOM_INLINE_LAMBDA { return load_row(taps.rows[tap], at); });
      if (count < kVectorBytes) return put_first(levels, dst + at, count);
      put(levels, dst + at, false);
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

// Four channels at a time, straight from the rows, for more taps than a block of rows can hold.
void pillow_across_channels(const RowJob& job) {
  const hn::Full128<int32_t> d;
  const hn::Rebind<uint8_t, decltype(d)> bytes;
  const int64_t channels = job.channels;
  for (int64_t row = 0; row < job.rows; ++row) {
    auto* dst = static_cast<uint8_t*>(job.dst[row]);
    for (int64_t output = job.out.begin; output < job.out.end; ++output, dst += channels) {
      const Taps taps = job.x->taps[output];
      const int16_t* const low = static_cast<const int16_t*>(job.x->weights) + taps.offset + output;
      const auto* const high =
          reinterpret_cast<const int8_t*>(job.x->byte_weights + taps.offset + output);
      const auto* const src =
          static_cast<const uint8_t*>(job.src[row]) + (taps.first - job.in.begin) * channels;
      for (int64_t channel = 0; channel < channels; channel += kLanes<decltype(d)>) {
        auto sum = hn::Set(d, 1 << (kPillowWeightBits - 1));
        for (int64_t tap = 0, at = channel; tap < taps.count; ++tap, at += channels) {
          const int64_t left = taps.count * channels - at;
          const auto pixel = left >= kLanes<decltype(d)> ? hn::LoadU(bytes, src + at)
                                                         : load_first(bytes, src + at, left);
          const int32_t weight = low[tap] + high[2 * tap + tap % 2] * (1 << 16);
          sum = hn::MulAdd(hn::PromoteTo(d, pixel), hn::Set(d, weight), sum);
        }
        hn::StoreU(hn::DemoteTo(bytes, hn::ShiftRight<kPillowWeightBits>(sum)), bytes,
                   dst + channel);
      }
    }
  }
}

void add(ResizeKernels& kernels) {
  kernels.pillow_across_rows = pillow_across_rows;
  kernels.pillow_across_channels = pillow_across_channels;
  kernels.pillow_blend = pillow_blend;
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void bandloom::detail::add_pillow_kernels(Isa isa, ResizeKernels& kernels) {
  BANDLOOM_FOR_ISA(isa, add)(kernels);
}
#endif
