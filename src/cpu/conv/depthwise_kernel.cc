#include <algorithm>

#include "cpu/conv/kernels.h"
#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/conv/depthwise_kernel.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd/finish-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

// With `kRowTaps`, a pixel is loaded once for all the taps of a row that read it.
template <class In, size_t kRowTaps, size_t kPixels>
HWY_INLINE void sum_taps(const DepthwiseJob& job, int64_t first, int64_t channel,
                         FloatVector (&sums)[kPixels][1]) {
  const Floats d;
  for_tile<kPixels, 1>([&](size_t p, size_t) BANDLOOM_INLINE_LAMBDA { sums[p][0] = hn::Zero(d); });
  for (int64_t tap = 0; tap < job.tap_count; tap += kRowTaps) {
    FloatVector weights[kRowTaps];
    for_tile<kRowTaps, 1>([&](size_t i, size_t) BANDLOOM_INLINE_LAMBDA {
      weights[i] = hn::LoadU(d, job.weights + (tap + i) * job.weight_stride + channel);
    });
    const std::byte* const in = job.taps[tap] + first * job.in_stride + channel * sizeof(In);
    for_tile<kPixels + kRowTaps - 1, 1>([&](size_t p, size_t) BANDLOOM_INLINE_LAMBDA {
      // The hardware does not foresee a walk that is across pixels first.
      if (kRowTaps > 1 && p < kPixels)
        hwy::Prefetch(in + (p + kPixels + kRowTaps - 1) * job.in_stride);
      const auto pixel = load(d, reinterpret_cast<const In*>(in + p * job.in_stride));
      for_tile<kRowTaps, 1>([&](size_t i, size_t) BANDLOOM_INLINE_LAMBDA {
        if (p >= i && p - i < kPixels)
          sums[p - i][0] = hn::MulAdd(pixel, weights[i], sums[p - i][0]);
      });
    });
  }
}

template <class In, size_t kRowTaps, size_t kPixels>
HWY_INLINE void filter_pixels(const DepthwiseJob& job, int64_t first) {
  // The last vector overlaps the one before.
  const int64_t last = std::max<int64_t>(job.width - kSumLanes, 0);
  for (int64_t next = 0; next < job.width; next += kSumLanes) {
    const int64_t channel = std::min(next, last);
    const int64_t column = channel < job.channels ? channel : channel % job.channels;
    FloatVector sums[kPixels][1];
    sum_taps<In, kRowTaps>(job, first, channel, sums);
    const auto store_each = [&](const auto& vector) BANDLOOM_INLINE_LAMBDA {
      std::byte* const out =
          job.out + first * job.out_stride + channel * sizeof(hn::TFromV<decltype(vector(0))>);
      for_tile<kPixels, 1>([&](size_t p, size_t) BANDLOOM_INLINE_LAMBDA {
        hwy::Prefetch(out + (p + kPixels) * job.out_stride);
        put(vector(p), out + p * job.out_stride, false);
      });
    };
    if (sizeof(In) == 4 && job.to_integers) {
      IntegerVector exact[kPixels][1];
      for_tile<kPixels, 1>([&](size_t p, size_t) BANDLOOM_INLINE_LAMBDA {
        exact[p][0] = hn::ConvertInRangeTo(Integers(), sums[p][0]);
      });
      finish_tile(job.finish, column, exact);
      store_each([&](size_t p) BANDLOOM_INLINE_LAMBDA { return exact[p][0]; });
      continue;
    }
    finish_tile(job.finish, column, sums);
    if (sizeof(In) == 2 && job.narrows) {
      store_each([&](size_t p) BANDLOOM_INLINE_LAMBDA { return narrow<In>(Floats(), sums[p][0]); });
    } else {
      store_each([&](size_t p) BANDLOOM_INLINE_LAMBDA { return sums[p][0]; });
    }
  }
}

template <class In>
HWY_NOINLINE void filter_few(const DepthwiseJob& job, int64_t pixel) {
  for (; pixel + 2 <= job.pixels; pixel += 2) filter_pixels<In, 1, 2>(job, pixel);
  if (pixel < job.pixels) filter_pixels<In, 1, 1>(job, pixel);
}

template <class In, size_t kRowTaps>
void filter_channels(const DepthwiseJob& given) {
  constexpr int64_t kAtOnce = 8;
  const DepthwiseJob job = given;
  int64_t pixel = 0;
  // Three or more that are left overlap those before.
  for (; pixel + 3 <= job.pixels && job.pixels >= kAtOnce; pixel += kAtOnce) {
    filter_pixels<In, kRowTaps, kAtOnce>(job, std::min(pixel, job.pixels - kAtOnce));
  }
  if (pixel < job.pixels) filter_few<In>(given, pixel);
}

template <class In>
DepthwiseKernel choose_for(int64_t row_taps) {
  if (row_taps == 3) return filter_channels<In, 3>;
  if (row_taps == 5) return filter_channels<In, 5>;
  return row_taps == 7 ? filter_channels<In, 7> : filter_channels<In, 1>;
}

DepthwiseKernel choose_depthwise(DType input, int64_t row_taps) {
  if (input == DType::f16) return choose_for<hwy::float16_t>(row_taps);
  return input == DType::bf16 ? choose_for<hwy::bfloat16_t>(row_taps) : choose_for<float>(row_taps);
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bandloom::detail {

DepthwiseKernel depthwise_kernel(Isa isa, DType input, int64_t row_taps) {
  return BANDLOOM_FOR_ISA(isa, choose_depthwise)(input, row_taps);
}

}  // namespace bandloom::detail
#endif
