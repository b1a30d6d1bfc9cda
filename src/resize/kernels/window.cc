// Few taps along a row: load a window of the input, permute it for each tap, multiply and add.
#include <algorithm>
#include <cstring>

#include "resize/kernels/row_blocks.h"
#include "simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "resize/kernels/window.cc"
#include <hwy/foreach_target.h>

#include "simd/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

template <class In, class T, Window kWindow, int kTaps, int kRows>
HWY_NOINLINE void window_rows(const RowJob& job, int64_t first_row) {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  const D d;
  const hn::RebindToSigned<D> di;
  using Index = hn::TFromD<decltype(di)>;
  constexpr int64_t kStep = kLanes<D>;
  constexpr bool kSlides = kWindow == Window::one_sliding || kWindow == Window::two_sliding;
  constexpr bool kTwo = kWindow == Window::two_fixed || kWindow == Window::two_sliding;
  constexpr int64_t kWidth = (kTwo ? 2 : 1) * kStep;

  const RowBlock<In, T, kRows> rows(job, first_row);
  const int64_t channels = job.channels;
  const int64_t taps = kTaps > 0 ? kTaps : job.x->max_taps;
  const int64_t readable = job.readable;
  const int64_t last_whole = readable - kWidth - (kSlides ? (taps - 1) * channels : 0);
  const int64_t origin = job.in.begin * channels;
  const int64_t first_group = job.out.begin * channels / kStep;
  const int64_t length = job.length;
  const int64_t* starts = job.x->window_starts + first_group;
  const T* table = reinterpret_cast<const T*>(job.x->windows) + first_group * (taps + 1) * kStep;

  const auto group = [&](int64_t start, int64_t at,
                         const auto& load_vector) BANDLOOM_INLINE_LAMBDA {
    const auto first_taps = hn::BitCast(di, hn::Load(d, table));
    V low[kRows];
    V high[kRows];
    V sums[kRows];
    const auto add_tap = [&](int64_t tap, bool is_last) BANDLOOM_INLINE_LAMBDA {
      const V weight = hn::Load(d, table + (tap + 1) * kStep);
      // The zeros that pad a short filter must not meet a NaN.
      const auto used = hn::Ne(weight, hn::Zero(d));
      auto lanes = first_taps;
      if (!kSlides) lanes = hn::Add(lanes, hn::Set(di, static_cast<Index>(tap * channels)));
      if (!kSlides && HWY_TARGET > HWY_AVX3) lanes = hn::And(lanes, hn::Set(di, kWidth - 1));
      const auto indices = hn::IndicesFromVec(d, lanes);
      HWY_UNROLL(4)
      for (int row = 0; row < kRows; ++row) {
        if (kSlides || is_last) {
          const int64_t from = start + (kSlides ? tap * channels : 0);
          low[row] = load_vector(rows.src[row], from);
          high[row] = kTwo ? load_vector(rows.src[row], from + kStep) : low[row];
        }
        const V picked = hn::IfThenElseZero(
            used, kTwo ? hn::TwoTablesLookupLanes(d, low[row], high[row], indices)
                       : hn::TableLookupLanes(low[row], indices));
        sums[row] = is_last ? hn::Mul(picked, weight) : mul_add(picked, weight, sums[row]);
      }
    };
    add_tap(taps - 1, true);
    if constexpr (kTaps > 0) {
      HWY_UNROLL(4)
      for (int tap = kTaps - 2; tap >= 0; --tap) add_tap(tap, false);
    } else {
      for (int64_t tap = taps - 2; tap >= 0; --tap) add_tap(tap, false);
    }
    HWY_UNROLL(4)
    for (int row = 0; row < kRows; ++row) hn::StoreU(sums[row], d, rows.dst[row] + at);
  };

  for (int64_t at = first_group * kStep - job.out.begin * channels; at < length;
       at += kStep, table += (taps + 1) * kStep) {
    const int64_t start = *starts++ - origin;
    if (HWY_LIKELY(start >= 0 && start <= last_whole)) {
      group(start, at, [&](const In* row, int64_t from) BANDLOOM_INLINE_LAMBDA {
        return load(d, row + from);
      });
    } else {
      group(start, at, [&](const In* row, int64_t from) HWY_ATTR {
        return load_clipped(d, row, from, readable);
      });
    }
  }
}

template <class In, class T, Window kWindow>
void window(const RowJob& job) {
  const auto block = job.x->max_taps == 2 ? window_rows<In, T, kWindow, 2, kRowsPerBlock>
                                          : window_rows<In, T, kWindow, 0, kRowsPerBlock>;
  for_row_blocks(job, block, window_rows<In, T, kWindow, 0, 1>);
}

// A sliding window would convert each input once per tap, so it takes only the type of the sums.
template <class In, class T>
std::array<RowKernel, 4> windows() {
  std::array<RowKernel, 4> all{window<In, T, Window::one_fixed>, window<In, T, Window::two_fixed>};
  if constexpr (hwy::IsSame<In, T>()) {
    all[2] = window<T, T, Window::one_sliding>;
    all[3] = window<T, T, Window::two_sliding>;
  }
  return all;
}

void add(ResizeKernels& kernels) {
  kernels.window[DType::f32] = windows<float, float>();
  kernels.window[DType::f16] = windows<hwy::float16_t, float>();
  kernels.window[DType::bf16] = windows<hwy::bfloat16_t, float>();
  kernels.window[DType::f64] = windows<double, double>();
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void bandloom::detail::add_window_kernels(Isa isa, ResizeKernels& kernels) {
  BANDLOOM_FOR_ISA(isa, add)(kernels);
}
#endif
