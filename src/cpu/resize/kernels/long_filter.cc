// Filters along a row whose outputs have many taps each. The sums run side by side along the taps,
// and in parts, so that they stay exact enough at any length.
#include <algorithm>

#include "cpu/resize/kernels/lookahead.h"
#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/kernels/long_filter.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

using Floats = hn::ScalableTag<float>;
using V = hn::Vec<Floats>;
constexpr int64_t kStep = kLanes<Floats>;
constexpr int kRows = kRowsPerBlock;

// `kStep` pixels fill `kChannels` vectors. A permute spreads their weights likewise, once for a
// block of rows.
template <int kChannels>
HWY_INLINE void add_part(const RowBlock<float, float, kRows>& rows, int64_t first,
                         const float* weights, int64_t count, double (&totals)[kRows][kChannels]) {
  const Floats d;
  const hn::RebindToSigned<Floats> lanes;
  // Vectors of two or four channels are all alike, and share a sum.
  constexpr int kSums = kChannels == 3 ? 3 : 2;
  constexpr int kVectors = kChannels == 1 ? 2 : kChannels;
  constexpr int64_t kPixels = kVectors * kStep / kChannels;
  static constexpr auto kPixelOf = [] {
    std::array<int32_t, kVectors * kStep> all{};
    for (size_t i = 0; i < all.size(); ++i) all[i] = static_cast<int32_t>(i / kChannels);
    return all;
  }();
  V sums[kRows][kSums];
  HWY_UNROLL(4)
  for (auto& row : sums) {
    HWY_UNROLL(3)
    for (V& sum : row) sum = hn::Zero(d);
  }
  const auto add = [&](int64_t tap, const auto& read) BANDLOOM_INLINE_LAMBDA {
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) {
      V weight = read(weights, tap + (kChannels == 1 ? v * kStep : 0), count);
      if constexpr (kChannels > 1) {
        weight = hn::TableLookupLanes(
            weight, hn::IndicesFromVec(d, hn::LoadU(lanes, kPixelOf.data() + v * kStep)));
      }
      HWY_UNROLL(4)
      for (int row = 0; row < kRows; ++row) {
        const V values =
            read(rows.src[row] + first * kChannels, tap * kChannels + v * kStep, count * kChannels);
        sums[row][v % kSums] = mul_add(values, weight, sums[row][v % kSums]);
      }
    }
  };
  int64_t tap = 0;
  for (; tap + kPixels <= count; tap += kPixels) {
    add(tap, [&](const float* from, int64_t at, int64_t)
                 BANDLOOM_INLINE_LAMBDA { return load(d, from + at); });
  }
  if (tap < count) {
    add(tap, [&](const float* from, int64_t at, int64_t size) HWY_ATTR {
      return load_first(d, from + std::min(at, size), std::max<int64_t>(size - at, 0));
    });
  }
  HWY_UNROLL(4)
  for (int row = 0; row < kRows; ++row) {
    HWY_ALIGN float all[kSums * kStep];
    store(d, sums[row], all, false);
    // Twelve lanes are whole pixels in every case.
    constexpr int kKept = kChannels == 3 ? 12 : 4;
    const hn::Full128<float> block;
    for (int at = 0; at < kKept; at += 4) {
      auto sum = hn::Load(block, all + at);
      for (int i = at + kKept; i < kSums * kStep; i += kKept) {
        sum = hn::Add(sum, hn::Load(block, all + i));
      }
      hn::Store(sum, block, all + at);
    }
    HWY_UNROLL(12)
    for (int i = 0; i < kKept; ++i) totals[row][i % kChannels] += all[i];
  }
}

template <int kChannels>
HWY_NOINLINE void filter_few_channels(const RowJob& job) {
  // Each lane has a share of the taps.
  constexpr int64_t kTapsAtOnce = 4 * kTapsPerPart;
  for (int64_t row = 0; row < job.rows; row += kRows) {
    const RowBlock<float, float, kRows> rows(job, row);
    for (int64_t output = job.out.begin; output < job.out.end; ++output) {
      const Taps taps = job.x->taps[output];
      const float* const weights = static_cast<const float*>(job.x->weights) + taps.offset;
      double totals[kRows][kChannels] = {};
      for (int64_t tap = 0; tap < taps.count; tap += kTapsAtOnce) {
        add_part<kChannels>(rows, taps.first - job.in.begin + tap, weights + tap,
                            std::min(taps.count - tap, kTapsAtOnce), totals);
      }
      for (int i = 0; i < kRows; ++i) {
        std::ranges::transform(totals[i], rows.dst[i] + (output - job.out.begin) * kChannels,
                               [](double total) { return static_cast<float>(total); });
      }
    }
  }
}

// A vector of channels, of which `left` remain.
HWY_INLINE V sum_of_part(const float* from, int64_t channels, int64_t left, const float* weights,
                         int64_t count) {
  const Floats d;
  V sums[4] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
  int64_t tap = 0;
  // The lanes past a pixel read the next ones.
  for (; (tap + 3) * channels + kStep <= (count - 1) * channels + std::min(left, kStep); tap += 4) {
    HWY_UNROLL(4)
    for (int i = 0; i < 4; ++i) {
      sums[i] =
          mul_add(load(d, from + (tap + i) * channels), hn::Set(d, weights[tap + i]), sums[i]);
    }
  }
  for (; tap < count; ++tap) {
    sums[0] =
        mul_add(load_first(d, from + tap * channels, left), hn::Set(d, weights[tap]), sums[0]);
  }
  return hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]));
}

HWY_NOINLINE void filter_many_channels(const RowJob& job) {
  const Floats d;
  const int64_t channels = job.channels;
  for (int64_t row = 0; row < job.rows; ++row) {
    auto* dst = static_cast<float*>(job.dst[row]);
    for (int64_t output = job.out.begin; output < job.out.end; ++output, dst += channels) {
      const Taps taps = job.x->taps[output];
      const float* const weights = static_cast<const float*>(job.x->weights) + taps.offset;
      const float* const src =
          static_cast<const float*>(job.src[row]) + (taps.first - job.in.begin) * channels;
      std::fill_n(dst, channels, 0.0F);
      for (int64_t tap = 0; tap < taps.count; tap += kTapsPerPart) {
        for (int64_t at = 0; at < channels; at += kStep) {
          const V part = sum_of_part(src + tap * channels + at, channels, channels - at,
                                     weights + tap, std::min(taps.count - tap, kTapsPerPart));
          hn::StoreU(hn::Add(part, hn::LoadU(d, dst + at)), d, dst + at);
        }
      }
    }
  }
}

void long_filter(const RowJob& job) {
  constexpr std::array kByChannels{filter_few_channels<1>, filter_few_channels<2>,
                                   filter_few_channels<3>, filter_few_channels<4>,
                                   filter_many_channels};
  kByChannels[std::min<int64_t>(job.channels, kByChannels.size()) - 1](job);
}

void add(ResizeKernels& kernels) {
  kernels.long_filter = long_filter;
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void bandloom::detail::add_long_filter_kernels(Isa isa, ResizeKernels& kernels) {
  BANDLOOM_FOR_ISA(isa, add)(kernels);
}
#endif
