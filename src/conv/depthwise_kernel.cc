#include <algorithm>

#include "conv/kernels.h"
#include "simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "conv/depthwise_kernel.cc"
#include <hwy/foreach_target.h>

#include "simd/finish-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

template <size_t kPixels>
HWY_INLINE void filter_pixels(const DepthwiseJob& job, int64_t first) {
  const Floats d;
  // The last vector overlaps the one before.
  const int64_t last = std::max<int64_t>(job.width - kSumLanes, 0);
  for (int64_t next = 0; next < job.width; next += kSumLanes) {
    const int64_t channel = std::min(next, last);
    FloatVector sums[kPixels][1];
    for_tile<kPixels, 1>([&](size_t p, size_t)
                             BANDLOOM_INLINE_LAMBDA { sums[p][0] = hn::Zero(d); });
    for (int64_t tap = 0; tap < job.tap_count; ++tap) {
      const auto weight = hn::LoadU(d, job.weights + tap * job.weight_stride + channel);
      const std::byte* const in = job.taps[tap] + first * job.in_stride + 4 * channel;
      for_tile<kPixels, 1>([&](size_t p, size_t) BANDLOOM_INLINE_LAMBDA {
        const auto* pixel = reinterpret_cast<const float*>(in + p * job.in_stride);
        sums[p][0] = hn::MulAdd(hn::LoadU(d, pixel), weight, sums[p][0]);
      });
    }
    const auto finish_and_store = [&](auto& tile) BANDLOOM_INLINE_LAMBDA {
      finish_tile(job.finish, channel < job.channels ? channel : channel % job.channels, tile);
      for_tile<kPixels, 1>([&](size_t p, size_t) BANDLOOM_INLINE_LAMBDA {
        put(tile[p][0], job.out + (first + p) * job.out_stride + 4 * channel, false);
      });
    };
    if (job.to_integers) {
      IntegerVector exact[kPixels][1];
      for_tile<kPixels, 1>([&](size_t p, size_t) BANDLOOM_INLINE_LAMBDA {
        exact[p][0] = hn::NearestInt(sums[p][0]);
      });
      finish_and_store(exact);
    } else {
      finish_and_store(sums);
    }
  }
}

void filter_channels(const DepthwiseJob& given) {
  constexpr int64_t kAtOnce = 8;
  const DepthwiseJob job = given;
  int64_t pixel = 0;
  for (; pixel + kAtOnce <= job.pixels; pixel += kAtOnce) filter_pixels<kAtOnce>(job, pixel);
  for (; pixel + 2 <= job.pixels; pixel += 2) filter_pixels<2>(job, pixel);
  if (pixel < job.pixels) filter_pixels<1>(job, pixel);
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bandloom::detail {

DepthwiseKernel depthwise_kernel(Isa isa) {
  return BANDLOOM_FOR_ISA(isa, filter_channels);
}

}  // namespace bandloom::detail
#endif
