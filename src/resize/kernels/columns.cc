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
  HWY_UNROLL(4)
  for (size_t i = 0; i < kCount; ++i) sums[i] = hn::Zero(d);
  for (int64_t tap = count - 1; tap >= 0; --tap) {
    const auto weight = hn::Set(d, weights[tap]);
    HWY_UNROLL(4)
    for (size_t i = 0; i < kCount; ++i) sums[i] = mul_add(load_vector(i, tap), weight, sums[i]);
  }
}

// Pixels of `channels` elements, a vector or more.
template <class T>
HWY_NOINLINE void filter_wide_pixels(const BandView& band, const T* src, int64_t first_position,
                                     T* dst, Range outputs, int64_t channels) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kStep = kLanes<decltype(d)>;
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
    int64_t at = 0;
    for (; at + 4 * kStep <= channels; at += 4 * kStep) vectors.template operator()<4>(at);
    // The last vector overlaps the one before.
    for (; at < channels; at += kStep) {
      vectors.template operator()<1>(std::min(at, channels - kStep));
    }
  }
}

// Pixels of just `kWhole` vectors. `kTogether` outputs go side by side, since a sum waits four
// cycles for the one before. Each takes the taps that the others lack first.
template <class T, int kWhole, int kTogether>
HWY_NOINLINE void filter_whole_pixels(const BandView& band, const T* src, int64_t first_position,
                                      T* dst, Range outputs, int64_t /*channels*/) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kStep = kLanes<decltype(d)>;
  constexpr int64_t kPixel = kWhole * kStep;
  const Taps* const all_taps = band.taps;
  const T* const all_weights = static_cast<const T*>(band.weights);
  int64_t output = outputs.begin;
  for (; output + kTogether <= outputs.end; output += kTogether, dst += kTogether * kPixel) {
    const Taps* const taps = all_taps + output;
    int64_t shared = kTogether > 1 ? taps[0].count : 0;
    HWY_UNROLL(4)
    for (int i = 1; i < kTogether; ++i) shared = std::min(shared, taps[i].count);
    hn::Vec<decltype(d)> sums[kTogether][kWhole];
    const T* pixels[kTogether];
    const T* weights[kTogether];
    const auto add_tap = [&](int i, int64_t tap) BANDLOOM_INLINE_LAMBDA {
      const auto weight = hn::Set(d, weights[i][tap]);
      HWY_UNROLL(4)
      for (int v = 0; v < kWhole; ++v) {
        sums[i][v] =
            mul_add(hn::LoadU(d, pixels[i] + tap * kPixel + v * kStep), weight, sums[i][v]);
      }
    };
    HWY_UNROLL(4)
    for (int i = 0; i < kTogether; ++i) {
      pixels[i] = src + (taps[i].first - first_position) * kPixel;
      weights[i] = all_weights + taps[i].offset;
      HWY_UNROLL(4)
      for (auto& sum : sums[i]) sum = hn::Zero(d);
      for (int64_t tap = taps[i].count - 1; tap >= shared; --tap) add_tap(i, tap);
    }
    for (int64_t tap = shared - 1; tap >= 0; --tap) {
      HWY_UNROLL(4)
      for (int i = 0; i < kTogether; ++i) add_tap(i, tap);
    }
    HWY_UNROLL(4)
    for (int i = 0; i < kTogether; ++i) store(d, sums[i], dst + i * kPixel, false);
  }
  if constexpr (kTogether > 1) {
    filter_whole_pixels<T, kWhole, 1>(band, src, first_position, dst, {output, outputs.end},
                                      kPixel);
  }
}

template <class T>
auto wide_pixel_filter(int64_t channels, int64_t taps) {
  constexpr int64_t kStep = kLanes<hn::ScalableTag<T>>;
  // Short sums overlap by themselves.
  constexpr int64_t kMostShortTaps = 8;
  constexpr std::array kShort{filter_whole_pixels<T, 1, 1>, filter_whole_pixels<T, 2, 1>,
                              filter_whole_pixels<T, 3, 1>, filter_whole_pixels<T, 4, 1>};
  constexpr std::array kLong{filter_whole_pixels<T, 1, 4>, filter_whole_pixels<T, 2, 3>,
                             filter_whole_pixels<T, 3, 2>, filter_whole_pixels<T, 4, 2>};
  if (channels % kStep != 0 || channels > 4 * kStep) return &filter_wide_pixels<T>;
  return (taps <= kMostShortTaps ? kShort : kLong)[channels / kStep - 1];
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
  const auto filter = wide_pixel_filter<T>(job.channels, job.x->max_taps);
  for (int64_t row = 0; row < job.rows; ++row) {
    filter(*job.x, static_cast<const T*>(job.src[row]), job.in.begin, static_cast<T*>(job.dst[row]),
           job.out, job.channels);
  }
}

template <class T>
void across_rows(const RowJob& job) {
  const int64_t pixel = job.channels * kLanes<hn::ScalableTag<T>>;
  const auto filter = wide_pixel_filter<T>(pixel, job.x->max_taps);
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
