// Two taps on both axes of wide pixels, in one pass: each output is made from its four corners, in
// the order of the two passes. Nothing but the output is written, and that without a pause.
#include <algorithm>
#include <cstring>
#include <span>

#include "cpu/resize/kernels/lookahead.h"
#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/kernels/corners.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

using Floats = hn::ScalableTag<float>;
constexpr int64_t kStep = kLanes<Floats>;

// One or two taps.
template <int kTaps>
struct Mix {
  hn::Vec<Floats> weights[kTaps];

  HWY_INLINE explicit Mix(const float* given) {
    HWY_UNROLL(2)
    for (int tap = 0; tap < kTaps; ++tap) weights[tap] = hn::Set(Floats(), given[tap]);
  }

  template <class Tap>
  HWY_INLINE auto operator()(const Tap& tap) const {
    const auto last = hn::Mul(tap(kTaps - 1), weights[kTaps - 1]);
    return kTaps == 1 ? last : mul_add(tap(0), weights[0], last);
  }
};

template <class T, int kDown, bool kStream>
HWY_NOINLINE void write_row(const RowJob& job, int64_t row) {
  const Taps& down_taps = job.y->taps[job.first_row + row];
  const Mix<kDown> down(static_cast<const float*>(job.y->weights) + down_taps.offset);
  const void* const* const src = job.src + (down_taps.first - job.first_position);
  const std::array rows{static_cast<const T*>(src[0]), static_cast<const T*>(src[kDown - 1])};
  const FreshRows fresh(job, row);
  const int64_t channels = job.channels;
  const int64_t first_position = job.in.begin;
  const auto* const weights = static_cast<const float*>(job.x->weights);
  auto* dst = static_cast<T*>(job.dst[row]);

  const auto write_pixel = [&](int64_t left, const auto& across) BANDLOOM_INLINE_LAMBDA {
    const auto sum = [&](int64_t at) BANDLOOM_INLINE_LAMBDA {
      return down([&](int y) BANDLOOM_INLINE_LAMBDA {
        return across([&](int x) BANDLOOM_INLINE_LAMBDA {
          return load(Floats(), rows[y] + left + x * channels + at);
        });
      });
    };
    int64_t at = 0;
    for (; at + 2 * kStep <= channels; at += 2 * kStep) {
      fresh.fetch<2 * kStep * sizeof(T)>((left + at) * sizeof(T));
      const hn::Vec<Floats> sums[2] = {sum(at), sum(at + kStep)};
      store(Floats(), sums, dst + at, kStream);
    }
    // The last vector overlaps the one before.
    for (; at < channels; at += kStep) {
      const int64_t from = std::min(at, channels - kStep);
      put(narrow<T>(Floats(), sum(from)), dst + from, kStream);
    }
  };
  for (const Taps& taps : std::span(job.x->taps + job.out.begin, job.out.size())) {
    const int64_t left = (taps.first - first_position) * channels;
    if (taps.count == 2) {
      write_pixel(left, Mix<2>(weights + taps.offset));
    } else {
      write_pixel(left, Mix<1>(weights + taps.offset));
    }
    dst += channels;
  }
}

template <class T>
void corners(const RowJob& job) {
  for (int64_t row = 0; row < job.rows; ++row) {
    const bool stream = job.stream && job.channels * sizeof(T) % kCacheLine == 0 &&
                        reinterpret_cast<uintptr_t>(job.dst[row]) % kCacheLine == 0;
    if (job.y->taps[job.first_row + row].count == 2) {
      (stream ? write_row<T, 2, true> : write_row<T, 2, false>)(job, row);
    } else {
      (stream ? write_row<T, 1, true> : write_row<T, 1, false>)(job, row);
    }
  }
}

void add(ResizeKernels& kernels) {
  kernels.corners[DType::f32] = corners<float>;
  kernels.corners[DType::f16] = corners<hwy::float16_t>;
  kernels.corners[DType::bf16] = corners<hwy::bfloat16_t>;
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void bandloom::detail::add_corners_kernels(Isa isa, ResizeKernels& kernels) {
  BANDLOOM_FOR_ISA(isa, add)(kernels);
}
#endif
