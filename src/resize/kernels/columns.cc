// Floating-point filters along a row that take one output pixel at a time, with any number of taps.
#include <algorithm>
#include <cstring>

#include "resize/kernels/row_blocks.h"
#include "simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "resize/kernels/columns.cc"
#include <hwy/foreach_target.h>

#include "resize/kernels/across_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

// sums[i] = the sum over the taps of `load_vector(i, tap)` times its weight.
template <class D, size_t kCount, class Load>
HWY_INLINE void sum_taps(D d, hn::Vec<D> (&sums)[kCount], const hn::TFromD<D>* weights,
                         int64_t count, const Load& load_vector) {
  // Starting from -0 leaves the first product as it is, sign included.
  const auto start = count > 0 ? hn::SignBit(d) : hn::Zero(d);
  HWY_UNROLL(4)
  for (size_t i = 0; i < kCount; ++i) sums[i] = start;
  for (int64_t tap = count - 1; tap >= 0; --tap) {
    const auto weight = hn::Set(d, weights[tap]);
    HWY_UNROLL(4)
    for (size_t i = 0; i < kCount; ++i) sums[i] = mul_add(load_vector(i, tap), weight, sums[i]);
  }
}

// Pixels of `channels` elements, a vector or more. `kWhole` > 0 says that they are just that many
// vectors.
template <class T, int kWhole>
HWY_NOINLINE void filter_wide_pixels(const BandView& band, const T* src, int64_t first_position,
                                     T* dst, Range outputs, int64_t channels) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kStep = kLanes<decltype(d)>;
  if (kWhole > 0) channels = kWhole * kStep;
  const Taps* const all_taps = band.taps;
  const T* const all_weights = static_cast<const T*>(band.weights);
  for (int64_t output = outputs.begin; output < outputs.end; ++output, dst += channels) {
    const Taps taps = all_taps[output];
    const T* const pixel = src + (taps.first - first_position) * channels;
    const auto vectors = [&]<size_t kCount>(int64_t at) BANDLOOM_INLINE_LAMBDA {
      hn::Vec<decltype(d)> sums[kCount];
      sum_taps(d, sums, all_weights + taps.offset, taps.count,
               [&](size_t i, int64_t tap) BANDLOOM_INLINE_LAMBDA {
                 return hn::LoadU(d, pixel + tap * channels + at + i * kStep);
               });
      store(d, sums, dst + at, false);
    };
    if constexpr (kWhole > 0) {
      vectors.template operator()<kWhole>(0);
    } else {
      int64_t at = 0;
      for (; at + 4 * kStep <= channels; at += 4 * kStep) vectors.template operator()<4>(at);
      // The last vector overlaps the one before.
      for (; at < channels; at += kStep) {
        vectors.template operator()<1>(std::min(at, channels - kStep));
      }
    }
  }
}

template <class T>
auto wide_pixel_filter(int64_t channels) {
  constexpr int64_t kStep = kLanes<hn::ScalableTag<T>>;
  constexpr std::array kFilters{filter_wide_pixels<T, 0>, filter_wide_pixels<T, 1>,
                                filter_wide_pixels<T, 2>, filter_wide_pixels<T, 3>,
                                filter_wide_pixels<T, 4>};
  return kFilters[channels % kStep == 0 && channels <= 4 * kStep ? channels / kStep : 0];
}

// Pixels that fit one vector of `D`. The lanes past a pixel compute its neighbour's channels, and
// the next store overwrites them.
template <class D, int kRows>
HWY_NOINLINE void filter_narrow_pixels(const RowJob& job, int64_t first_row) {
  using T = hn::TFromD<D>;
  const D d;
  const RowBlock<T, T, kRows> rows(job, first_row);
  const int64_t channels = job.channels;
  const int64_t readable = job.readable;
  const int64_t first_position = job.in.begin;
  const Taps* const all_taps = job.x->taps + job.out.begin;
  const T* const all_weights = static_cast<const T*>(job.x->weights);
  const int64_t outputs = job.out.size();
  for (int64_t output = 0; output < outputs; ++output) {
    const Taps taps = all_taps[output];
    const int64_t at = (taps.first - first_position) * channels;
    hn::Vec<D> sums[kRows];
    if (HWY_LIKELY(at + (taps.count - 1) * channels + kLanes<D> <= readable)) {
      sum_taps(d, sums, all_weights + taps.offset, taps.count,
               [&](size_t row, int64_t tap) BANDLOOM_INLINE_LAMBDA {
                 return hn::LoadU(d, rows.src[row] + at + tap * channels);
               });
    } else {
      sum_taps(d, sums, all_weights + taps.offset, taps.count,
               [&](size_t row, int64_t tap) HWY_ATTR {
                 return load_first(d, rows.src[row] + at + tap * channels, channels);
               });
    }
    HWY_UNROLL(4)
    for (int row = 0; row < kRows; ++row)
      hn::StoreU(sums[row], d, rows.dst[row] + output * channels);
  }
}

template <class D>
void narrow_pixels(const RowJob& job) {
  for_row_blocks(job, filter_narrow_pixels<D, kRowsPerBlock>, filter_narrow_pixels<D, 1>);
}

template <class T>
void across_channels(const RowJob& job) {
  if (job.channels == 1) return narrow_pixels<hn::CappedTag<T, 1>>(job);
  if (job.channels <= kBlockLanes<T>) return narrow_pixels<hn::Full128<T>>(job);
  if (job.channels < kLanes<hn::ScalableTag<T>>) return narrow_pixels<hn::ScalableTag<T>>(job);
  const auto filter = wide_pixel_filter<T>(job.channels);
  for (int64_t row = 0; row < job.rows; ++row) {
    filter(*job.x, static_cast<const T*>(job.src[row]), job.in.begin, static_cast<T*>(job.dst[row]),
           job.out, job.channels);
  }
}

template <class T>
void across_rows(const RowJob& job) {
  const int64_t pixel = job.channels * kLanes<hn::ScalableTag<T>>;
  const auto filter = wide_pixel_filter<T>(pixel);
  filter_across_rows<T>(job, [&](const T* src, int64_t first, T* dst, Range outputs)
                                 HWY_ATTR { filter(*job.x, src, first, dst, outputs, pixel); });
}

// One channel and too few rows to fill the lanes: vectors run along the taps.
template <class T>
void dot(const RowJob& job) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kStep = kLanes<decltype(d)>;
  for (int64_t row = 0; row < job.rows; ++row) {
    T* dst = static_cast<T*>(job.dst[row]);
    for (int64_t output = job.out.begin; output < job.out.end; ++output) {
      const Taps taps = job.x->taps[output];
      const T* src = static_cast<const T*>(job.src[row]) + (taps.first - job.in.begin);
      const T* weights = static_cast<const T*>(job.x->weights) + taps.offset;
      int64_t at = taps.count / kStep * kStep;
      auto sum = hn::Mul(load_first(d, src + at, taps.count - at),
                         load_first(d, weights + at, taps.count - at));
      for (at -= kStep; at >= 0; at -= kStep) {
        sum = mul_add(hn::LoadU(d, src + at), hn::LoadU(d, weights + at), sum);
      }
      *dst++ = hn::ReduceSum(d, sum);
    }
  }
}

template <class T>
void add_type(ResizeKernels& kernels, DType dtype) {
  kernels.across_channels[dtype] = across_channels<T>;
  kernels.across_rows[dtype] = across_rows<T>;
  kernels.dot[dtype] = dot<T>;
}

void add(ResizeKernels& kernels) {
  add_type<float>(kernels, DType::f32);
  add_type<double>(kernels, DType::f64);
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void bandloom::detail::add_column_kernels(Isa isa, ResizeKernels& kernels) {
  BANDLOOM_FOR_ISA(isa, add)(kernels);
}
#endif
