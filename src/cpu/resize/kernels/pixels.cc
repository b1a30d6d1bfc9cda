// What happens to each pixel before and after it is filtered: alpha, linear light, gain and offset.
#include <algorithm>
#include <cstring>

#include "cpu/resize/kernels/kernels.h"
#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/kernels/pixels.cc"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>

#include "cpu/simd/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

template <class D>
HWY_INLINE hn::Vec<D> splat(D d, double value) {
  return hn::Set(d, static_cast<hn::TFromD<D>>(value));
}

template <class D>
HWY_INLINE hn::Vec<D> power(D d, hn::Vec<D> x, double exponent) {
  const auto result = hn::Exp(d, hn::Mul(hn::Log(d, x), splat(d, exponent)));
  return hn::IfThenElse(hn::IsFinite(x), result, x);
}

// The sRGB curves of IEC 61966-2-1, on values from 0 to `white`. The straight part continues below
// zero.
template <class D>
HWY_INLINE hn::Vec<D> to_linear(D d, hn::Vec<D> v, double white) {
  const auto base = hn::MulAdd(v, splat(d, 1 / (1.055 * white)), splat(d, 0.055 / 1.055));
  return hn::IfThenElse(hn::Gt(v, splat(d, 0.04045 * white)),
                        hn::Mul(power(d, base, 2.4), splat(d, white)),
                        hn::Mul(v, splat(d, 1 / 12.92)));
}

template <class D>
HWY_INLINE hn::Vec<D> to_srgb(D d, hn::Vec<D> v, double white) {
  const auto curve = power(d, hn::Mul(v, splat(d, 1 / white)), 1 / 2.4);
  return hn::IfThenElse(hn::Gt(v, splat(d, 0.04045 / 12.92 * white)),
                        hn::MulSub(curve, splat(d, 1.055 * white), splat(d, 0.055 * white)),
                        hn::Mul(v, splat(d, 12.92)));
}

// Replaces each colour by `change(colour, opacity)`.
template <class T, class Change>
HWY_INLINE void change_colours(const RowJob& job, const Change& change) {
  const hn::ScalableTag<T> d;
  const int64_t channels = job.colour.alpha ? job.channels : 1;
  for (int64_t row = 0; row < job.rows; ++row) {
    const T* src = static_cast<const T*>(job.src[row]);
    T* dst = static_cast<T*>(job.dst[row]);
    for (int64_t at = 0; at < job.length; at += channels * kLanes<decltype(d)>) {
      hn::Vec<decltype(d)> v[4] = {};
      if (channels == 4) {
        hn::LoadInterleaved4(d, src + at, v[0], v[1], v[2], v[3]);
        hn::StoreInterleaved4(change(v[0], v[3]), change(v[1], v[3]), change(v[2], v[3]), v[3], d,
                              dst + at);
      } else if (channels == 2) {
        hn::LoadInterleaved2(d, src + at, v[0], v[1]);
        hn::StoreInterleaved2(change(v[0], v[1]), v[1], d, dst + at);
      } else {
        hn::StoreU(change(hn::LoadU(d, src + at), hn::Set(d, 1)), d, dst + at);
      }
    }
  }
}

template <class T>
void decode(const RowJob& job) {
  const hn::ScalableTag<T> d;
  using V = hn::Vec<decltype(d)>;
  const bool linear_light = job.colour.linear_light;
  const double white = job.colour.full_scale;
  change_colours<T>(job, [&](V colour, V opacity) BANDLOOM_INLINE_LAMBDA {
    return hn::Mul(linear_light ? to_linear(d, colour, white) : colour, opacity);
  });
}

template <class T>
void encode(const RowJob& job) {
  const hn::ScalableTag<T> d;
  using V = hn::Vec<decltype(d)>;
  const bool linear_light = job.colour.linear_light;
  const double white = job.colour.full_scale;
  change_colours<T>(job, [&](V weighted, V opacity) BANDLOOM_INLINE_LAMBDA {
    const V colour = hn::IfThenZeroElse(hn::Le(opacity, hn::Zero(d)), hn::Div(weighted, opacity));
    return linear_light ? to_srgb(d, colour, white) : colour;
  });
}

template <class T>
void affine(const RowJob& job) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kStep = kLanes<decltype(d)>;
  const T* const gain = static_cast<const T*>(job.colour.gain);
  const T* const offset = static_cast<const T*>(job.colour.offset);
  const int64_t period = job.channels * kStep;
  const int64_t length = job.length;
  for (int64_t row = 0; row < job.rows; ++row) {
    const T* src = static_cast<const T*>(job.src[row]);
    T* dst = static_cast<T*>(job.dst[row]);
    for (int64_t at = 0, phase = 0; at < length; at += kStep) {
      hn::StoreU(
          mul_add(hn::LoadU(d, src + at), hn::Load(d, gain + phase), hn::Load(d, offset + phase)),
          d, dst + at);
      phase = phase + kStep == period ? 0 : phase + kStep;
    }
  }
}

template <class T>
void add_type(ResizeKernels& kernels, DType dtype) {
  kernels.decode[dtype] = decode<T>;
  kernels.encode[dtype] = encode<T>;
  kernels.affine[dtype] = affine<T>;
}

void add(ResizeKernels& kernels) {
  add_type<float>(kernels, DType::f32);
  add_type<double>(kernels, DType::f64);
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void bandloom::detail::add_pixel_kernels(Isa isa, ResizeKernels& kernels) {
  BANDLOOM_FOR_ISA(isa, add)(kernels);
}
#endif
