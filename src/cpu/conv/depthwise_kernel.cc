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

// A pixel is loaded once for all the `kRowTaps` of a row that read it. With `kClips`, pixels
// outside `job.inside` are zeros.
template <class In, size_t kRowTaps, size_t kStride, bool kClips, size_t kPixels>
HWY_INLINE void sum_taps(const DepthwiseJob& job, int64_t first, int64_t channel,
                         FloatVector (&sums)[kPixels][1]) {
  constexpr size_t kRead = kStride * (kPixels - 1) + kRowTaps;
  const Floats d;
  const int64_t stride = job.in_stride;
  const int64_t start = first * int64_t{kStride};
  const auto bits_below = [&](int64_t end) {
    return (1U << std::clamp<int64_t>(end - start, 0, kRead)) - 1;
  };
  const uint32_t inside = bits_below(job.inside.end) & ~bits_below(job.inside.begin);
  for_tile<kPixels, 1>([&](size_t p, size_t) BANDLOOM_INLINE_LAMBDA { sums[p][0] = hn::Zero(d); });
  for (int64_t tap = job.used_taps.begin; tap < job.used_taps.end; tap += kRowTaps) {
    FloatVector weights[kRowTaps];
    for_tile<kRowTaps, 1>([&](size_t i, size_t) BANDLOOM_INLINE_LAMBDA {
      weights[i] = hn::LoadU(d, job.weights + (tap + i) * job.weight_stride + channel);
    });
    const std::byte* in = job.taps[tap] + start * stride + channel * sizeof(In);
    // The hardware does not foresee a walk that is across pixels first.
    if (kRowTaps > 1 && tap >= job.first_fresh_tap) {
      const std::byte* next = in + kRead * stride;
      HWY_UNROLL(16)
      for (size_t p = 0; p < kStride * kPixels; ++p, next += stride) hwy::Prefetch(next);
    }
    HWY_UNROLL(32)
    for (size_t p = 0; p < kRead; ++p, in += stride) {
      // Or GCC keeps every multiple of the stride on the stack.
      asm("" : "+r"(in));
      const auto pixel =
          kClips && (inside >> p & 1) == 0 ? hn::Zero(d) : load(d, reinterpret_cast<const In*>(in));
      for_tile<kRowTaps, 1>([&](size_t i, size_t) BANDLOOM_INLINE_LAMBDA {
        if (p < i || (p - i) % kStride != 0 || (p - i) / kStride >= kPixels) return;
        FloatVector& sum = sums[(p - i) / kStride][0];
        sum = hn::MulAdd(pixel, weights[i], sum);
      });
    }
  }
}

template <class In, size_t kRowTaps, size_t kStride, bool kClips, size_t kPixels>
HWY_NOINLINE void filter_pixels(const DepthwiseJob& given, Range pixels) {
  const DepthwiseJob job = given;
  // The last vector overlaps the one before.
  const int64_t last = std::max<int64_t>(job.width - kSumLanes, 0);
  for (int64_t first = pixels.begin; first < pixels.end; first += kPixels)
    for (int64_t next = 0; next < job.width; next += kSumLanes) {
      const int64_t channel = std::min(next, last);
      const int64_t column = channel < job.channels ? channel : channel % job.channels;
      FloatVector sums[kPixels][1];
      sum_taps<In, kRowTaps, kStride, kClips>(job, first, channel, sums);
      const auto store_each = [&](const auto& vector) BANDLOOM_INLINE_LAMBDA {
        std::byte* out =
            job.out + first * job.out_stride + channel * sizeof(hn::TFromV<decltype(vector(0))>);
        for_tile<kPixels, 1>([&](size_t p, size_t) BANDLOOM_INLINE_LAMBDA {
          if (kClips && static_cast<int64_t>(p) >= pixels.end - first) return;
          asm("" : "+r"(out));
          hwy::Prefetch(out + kPixels * job.out_stride);
          put(vector(p), out, false);
          out += job.out_stride;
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
        store_each([&](size_t p)
                       BANDLOOM_INLINE_LAMBDA { return narrow<In>(Floats(), sums[p][0]); });
      } else {
        store_each([&](size_t p) BANDLOOM_INLINE_LAMBDA { return sums[p][0]; });
      }
    }
}

template <class In, size_t kRowTaps, size_t kStride>
void filter_channels(const DepthwiseJob& job) {
  constexpr int64_t kAtOnce = 8;
  constexpr int64_t kRead = kStride * (kAtOnce - 1) + kRowTaps;
  constexpr int64_t kStep = kStride;
  const auto is_whole = [&](int64_t first) {
    return first + kAtOnce <= job.pixels && first * kStep >= job.inside.begin &&
           first * kStep + kRead <= job.inside.end;
  };
  for (Range run; run.end < job.pixels;) {
    run.begin = run.end;
    while (is_whole(run.end)) run.end += kAtOnce;
    if (run.size() > 0) {
      filter_pixels<In, kRowTaps, kStride, false, kAtOnce>(job, run);
      continue;
    }
    run.end = std::min(run.begin + kAtOnce, job.pixels);
    (run.size() > kAtOnce / 2 ? filter_pixels<In, kRowTaps, kStride, true, kAtOnce>
                              : filter_pixels<In, kRowTaps, kStride, true, kAtOnce / 2>)(job, run);
  }
}

template <class In, size_t kStride>
DepthwiseKernel choose_for(int64_t row_taps) {
  if (row_taps == 3) return filter_channels<In, 3, kStride>;
  if (row_taps == 5) return filter_channels<In, 5, kStride>;
  return row_taps == 7 ? filter_channels<In, 7, kStride> : filter_channels<In, 1, 1>;
}

template <class In>
DepthwiseKernel choose_for(DepthwiseRows rows) {
  return rows.stride == 2 ? choose_for<In, 2>(rows.taps) : choose_for<In, 1>(rows.taps);
}

DepthwiseKernel choose_depthwise(DType input, DepthwiseRows rows) {
  if (input == DType::f16) return choose_for<hwy::float16_t>(rows);
  return input == DType::bf16 ? choose_for<hwy::bfloat16_t>(rows) : choose_for<float>(rows);
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bandloom::detail {

DepthwiseKernel depthwise_kernel(Isa isa, DType input, DepthwiseRows rows) {
  return BANDLOOM_FOR_ISA(isa, choose_depthwise)(input, rows);
}

}  // namespace bandloom::detail
#endif
