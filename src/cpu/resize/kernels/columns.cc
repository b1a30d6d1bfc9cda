// Floating-point filters along a row that take one output pixel at a time, with any number of taps.
#include <algorithm>
#include <cstring>
#include <span>

#include "cpu/resize/kernels/lookahead.h"
#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/kernels/columns.cc"
#include <hwy/foreach_target.h>

#include "cpu/resize/kernels/across_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

// sums[i] = the sum over the taps of `load_vector(i, tap)` times its weight.
template <class D, size_t kCount, class Load>
HWY_INLINE void sum_taps(D d, hn::Vec<D> (&sums)[kCount], const hn::TFromD<D>* weights,
                         int64_t count, const Load& load_vector) {
  HWY_UNROLL(4)
  for (size_t i = 0; i < kCount; ++i) sums[i] = hn::Zero(d);
  HWY_UNROLL(2)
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

// Pixels of `kWhole` vectors, of which the last may overlap the one before. `kTogether` outputs go
// side by side, since a sum waits four cycles for the one before. Each takes the taps that the
// others lack first.
template <class T, int kWhole, int kTogether>
HWY_NOINLINE void filter_whole_pixels(const BandView& band, const T* src, int64_t first_position,
                                      T* dst, Range outputs, int64_t channels) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kStep = kLanes<decltype(d)>;
  if (kWhole == 1 || kTogether > 1) channels = kWhole * kStep;
  const auto offset = [&](int v) { return v + 1 < kWhole ? v * kStep : channels - kStep; };
  const Taps* const all_taps = band.taps;
  const T* const all_weights = static_cast<const T*>(band.weights);
  int64_t output = outputs.begin;
  for (; output + kTogether <= outputs.end; output += kTogether, dst += kTogether * channels) {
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
            mul_add(hn::LoadU(d, pixels[i] + tap * channels + offset(v)), weight, sums[i][v]);
      }
    };
    HWY_UNROLL(4)
    for (int i = 0; i < kTogether; ++i) {
      pixels[i] = src + (taps[i].first - first_position) * channels;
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
    for (int i = 0; i < kTogether; ++i) {
      HWY_UNROLL(4)
      for (int v = 0; v < kWhole; ++v) hn::StoreU(sums[i][v], d, dst + i * channels + offset(v));
    }
  }
  if constexpr (kTogether > 1) {
    filter_whole_pixels<T, kWhole, 1>(band, src, first_position, dst, {output, outputs.end},
                                      channels);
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
  if (channels > 4 * kStep) return &filter_wide_pixels<T>;
  return (taps <= kMostShortTaps || channels % kStep != 0 ? kShort : kLong)[(channels - 1) / kStep];
}

// Pixels that fit one vector of `D`. The lanes past a pixel compute its neighbour's channels, and
// the next store overwrites them.
template <class In, class D, int kRows>
HWY_INLINE void write_narrow_pixels(const RowJob& job,
                                    const RowBlock<In, hn::TFromD<D>, kRows>& rows, Range outputs,
                                    Lookahead ahead) {
  const D d;
  const int64_t channels = job.channels;
  const int64_t last_whole = job.readable - kLanes<D> + channels;
  const int64_t first_position = job.in.begin;
  const auto* const all_weights = static_cast<const hn::TFromD<D>*>(job.x->weights);
  int64_t to = (outputs.begin - job.out.begin) * channels;
  for (const Taps taps : std::span(job.x->taps + outputs.begin, outputs.size())) {
    const int64_t at = (taps.first - first_position) * channels;
    hn::Vec<D> sums[kRows];
    const auto whole = [&](size_t row, int64_t tap) BANDLOOM_INLINE_LAMBDA {
      return load(d, rows.src[row] + at + tap * channels);
    };
    if (HWY_UNLIKELY(at + taps.count * channels > last_whole)) {
      sum_taps(d, sums, all_weights + taps.offset, taps.count,
               [&](size_t row, int64_t tap) HWY_ATTR {
                 return load_first(d, rows.src[row] + at + tap * channels, channels);
               });
    } else if (taps.count == 2) {
      sum_taps(d, sums, all_weights + taps.offset, 2, whole);
    } else {
      sum_taps(d, sums, all_weights + taps.offset, taps.count, whole);
    }
    HWY_UNROLL(4)
    for (int row = 0; row < kRows; ++row) hn::StoreU(sums[row], d, rows.dst[row] + to);
    to += channels;
    if (kRows > 1) ahead.fetch<2 * kCacheLine>();
  }
}

template <class In, class D>
void narrow_pixels(const RowJob& job) {
  for (int64_t row = 0; row + 1 < job.rows; row += kRowsPerBlock) {
    const RowBlock<In, hn::TFromD<D>, kRowsPerBlock> rows(job, row);
    const LookaheadParts parts(job, rows, job.out);
    for (int i = 0; i < parts.count(); ++i) {
      write_narrow_pixels<In, D>(job, rows, parts.groups(i), parts.lookahead(i));
    }
  }
  if (job.rows % kRowsPerBlock == 1)
    write_narrow_pixels<In, D, 1>(job, {job, job.rows - 1}, job.out, {});
}

template <class T>
void across_channels(const RowJob& job) {
  if (job.channels == 1) return narrow_pixels<T, hn::CappedTag<T, 1>>(job);
  if (job.channels <= kBlockLanes<T>) return narrow_pixels<T, hn::Full128<T>>(job);
  if (job.channels < kLanes<hn::ScalableTag<T>>) return narrow_pixels<T, hn::ScalableTag<T>>(job);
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
  using Block = hn::Full128<float>;
  kernels.few_channels[DType::f16] = narrow_pixels<hwy::float16_t, Block>;
  kernels.few_channels[DType::bf16] = narrow_pixels<hwy::bfloat16_t, Block>;
  kernels.few_channels[DType::u8] = narrow_pixels<uint8_t, Block>;
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void bandloom::detail::add_column_kernels(Isa isa, ResizeKernels& kernels) {
  BANDLOOM_FOR_ISA(isa, add)(kernels);
}
#endif
