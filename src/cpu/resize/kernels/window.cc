// Few taps along a row: load a window of the input, permute it for each tap, multiply and add.
#include <algorithm>
#include <cstring>

#include "cpu/resize/kernels/lookahead.h"
#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/kernels/window.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

// The zeros that pad a short filter must not meet a NaN. Where a mask costs an instruction, blocks
// of rows go without, and are done again row by row if a NaN came out.
constexpr bool kMasksAreFree = HWY_TARGET <= HWY_AVX3;

// The sums of one group of outputs in `kRows` rows. `kTaps` is 0 for any number.
template <class T, Window kWindow, int kTaps, int kRows, bool kMasks>
class GroupSums {
 public:
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  using Indices = hn::RebindToSigned<D>;
  static constexpr int64_t kStep = kLanes<D>;
  static constexpr WindowShape kShape = shape_of(kWindow, kStep);

  /// `load_window(tag, row, window, offset)` reads `offset` elements past the start of a window.
  template <class Load>
  HWY_INLINE GroupSums(const T* table, int64_t taps, int64_t channels, const Load& load_window)
      : weights_(table + kStep), channels_(channels) {
    const auto first_taps = hn::BitCast(Indices(), hn::Load(D(), table));
    const int64_t at_once = kShape.taps_at_once == 4 && taps == 2 ? 2 : kShape.taps_at_once;
    const auto add_taps = [&](int64_t tap, bool is_last) BANDLOOM_INLINE_LAMBDA {
      if constexpr (kWindow == Window::halves) {
        add_pair(first_taps, tap, is_last, load_window);
      } else if constexpr (kWindow == Window::per_output) {
        add_block(tap, at_once, is_last, load_window);
      } else {
        add_one(first_taps, tap, is_last, load_window);
      }
    };
    add_taps(taps - at_once, true);
    if constexpr (kTaps > 0) {
      HWY_UNROLL(4)
      for (int64_t tap = kTaps - 2 * at_once; tap >= 0; tap -= at_once) add_taps(tap, false);
    } else {
      for (int64_t tap = taps - 2 * at_once; tap >= 0; tap -= at_once) add_taps(tap, false);
    }
  }

  HWY_INLINE V operator[](int row) const { return sums_[row]; }

 private:
  HWY_INLINE auto moved(hn::Vec<Indices> lanes, int64_t taps) const {
    using Index = hn::TFromD<Indices>;
    lanes = hn::Add(lanes, hn::Set(Indices(), static_cast<Index>(taps * channels_)));
    // Lanes past the row's end may leave the window, which only x86 ignores.
    constexpr Index kLast = kShape.width - 1;
    return HWY_TARGET <= HWY_AVX2 ? lanes : hn::And(lanes, hn::Set(Indices(), kLast));
  }

  HWY_INLINE void add(int row, V picked, int64_t tap, bool is_last) {
    const V weight = hn::Load(D(), weights_ + tap * kStep);
    if (kMasks) picked = hn::IfThenElseZero(hn::Ne(weight, hn::Zero(D())), picked);
    // From +0, so that what the padding reads cannot decide the sign of a zero.
    sums_[row] = mul_add(picked, weight, is_last ? hn::Zero(D()) : sums_[row]);
  }

  template <class Load>
  HWY_INLINE void add_one(hn::Vec<Indices> first_taps, int64_t tap, bool is_last,
                          const Load& load_window) {
    const D d;
    const auto indices = hn::IndicesFromVec(d, moved(first_taps, kShape.slides ? 0 : tap));
    HWY_UNROLL(4)
    for (int row = 0; row < kRows; ++row) {
      if (kShape.slides || is_last) {
        const int64_t offset = kShape.slides ? tap * channels_ : 0;
        low_[row] = load_window(d, row, 0, offset);
        high_[row] = kShape.width > kStep ? load_window(d, row, 0, offset + kStep) : low_[row];
      }
      add(row,
          kShape.width > kStep ? hn::TwoTablesLookupLanes(d, low_[row], high_[row], indices)
                               : hn::TableLookupLanes(low_[row], indices),
          tap, is_last);
    }
  }

  template <class Load>
  HWY_INLINE void add_pair(hn::Vec<Indices> first_taps, int64_t tap, bool is_last,
                           const Load& load_window) {
    const D d;
    const auto next_taps = moved(first_taps, 1);
    const auto of_lower =
        hn::IndicesFromVec(d, hn::ConcatLowerLower(Indices(), next_taps, first_taps));
    const auto of_upper =
        hn::IndicesFromVec(d, hn::ConcatUpperUpper(Indices(), first_taps, next_taps));
    HWY_UNROLL(4)
    for (int row = 0; row < kRows; ++row) {
      const V lower = hn::TableLookupLanes(load_window(d, row, 0, tap * channels_), of_lower);
      const V upper = hn::TableLookupLanes(load_window(d, row, 1, tap * channels_), of_upper);
      add(row, hn::ConcatLowerUpper(d, upper, lower), tap + 1, is_last);
      add(row, hn::ConcatUpperLower(d, upper, lower), tap, false);
    }
  }

  template <class Load>
  HWY_INLINE void add_block(int64_t tap, int64_t count, bool is_last, const Load& load_window) {
    HWY_UNROLL(4)
    for (int row = 0; row < kRows; ++row) {
      V taps[4];
      HWY_UNROLL(4)
      for (int i = 0; i < 4; ++i) {
        taps[i] = join_blocks(D(), [&](int block) BANDLOOM_INLINE_LAMBDA {
          return load_window(hn::Full128<T>(), row, 4 * block + i, tap);
        });
      }
      transpose_in_blocks(D(), taps);
      HWY_UNROLL(4)
      for (int i = 3; i >= 0; --i) {
        if (i < count) add(row, taps[i], tap + i, is_last && i + 1 == count);
      }
    }
  }

  const T* weights_;
  int64_t channels_;
  V low_[kRows] = {};
  V high_[kRows] = {};
  V sums_[kRows] = {};
};

// `kClips` allows windows that leave the readable input. Returns whether the rows must be done
// again.
template <class In, class T, Window kWindow, int kTaps, int kRows, bool kClips>
HWY_INLINE bool write_groups(const RowJob& job, const RowBlock<In, T, kRows>& rows, Range groups,
                             Lookahead ahead) {
  constexpr bool kMasks = kMasksAreFree || kRows == 1 || kClips;
  using Sums = GroupSums<T, kWindow, kTaps, kRows, kMasks>;
  const typename Sums::D d;
  constexpr int64_t kStep = Sums::kStep;
  constexpr WindowShape kShape = Sums::kShape;
  const int64_t channels = job.channels;
  const int64_t taps = kTaps > 0 ? kTaps : kShape.padded(job.x->max_taps);
  const int64_t readable = job.readable;
  const int64_t origin = job.in.begin * channels;
  const int64_t* starts = job.x->window_starts + groups.begin * kShape.starts;
  const T* table = reinterpret_cast<const T*>(job.x->windows) + groups.begin * (taps + 1) * kStep;
  const int64_t end = groups.end * kStep - job.out.begin * channels;
  const In* whole_rows[kRows];
  HWY_UNROLL(4)
  for (int row = 0; row < kRows; ++row) whole_rows[row] = rows.src[row] - origin;
  auto has_nan = hn::MaskFalse(d);
  for (int64_t at = end - groups.size() * kStep; at < end;
       at += kStep, table += (taps + 1) * kStep, starts += kShape.starts) {
    const Sums sums(table, taps, channels,
                    [&](auto tag, int row, int window, int64_t offset) BANDLOOM_INLINE_LAMBDA {
                      const int64_t from = starts[window] + offset;
                      if (kClips) return load_clipped(tag, rows.src[row], from - origin, readable);
                      return load(tag, whole_rows[row] + from);
                    });
    HWY_UNROLL(4)
    for (int row = 0; row < kRows; ++row) {
      hn::StoreU(sums[row], d, rows.dst[row] + at);
      if (!kMasks && row % 2 == 1) {
        has_nan = hn::Or(has_nan, hn::IsEitherNaN(sums[row - 1], sums[row]));
      }
    }
    if (kRows > 1 && !kClips) ahead.fetch<kRows * kShape.width * kShape.starts * sizeof(In)>();
  }
  return !hn::AllFalse(d, has_nan);
}

template <class In, class T, Window kWindow>
HWY_NOINLINE void write_clipped(const RowJob& job, Range rows, Range groups) {
  // A window per output is too much code to have four times more.
  constexpr int kRows = kWindow == Window::per_output ? 1 : kRowsPerBlock;
  for (int64_t row = rows.begin; row < rows.end; row += kRows) {
    write_groups<In, T, kWindow, 0, kRows, true>(job, {job, row}, groups, {});
  }
}

template <class In, class T, Window kWindow>
HWY_NOINLINE void write_row(const RowJob& job, int64_t row, Range groups) {
  write_groups<In, T, kWindow, 0, 1, false>(job, {job, row}, groups, {});
}

template <class In, class T, Window kWindow, int kTaps>
HWY_NOINLINE bool write_block(const RowJob& job, int64_t first_row, Range groups) {
  const RowBlock<In, T, kRowsPerBlock> rows(job, first_row);
  bool redo = false;
  const LookaheadParts parts(job, rows, groups);
  for (int i = 0; i < parts.count(); ++i) {
    redo |= write_groups<In, T, kWindow, kTaps, kRowsPerBlock, false>(job, rows, parts.groups(i),
                                                                      parts.lookahead(i));
  }
  return redo;
}

template <class In, class T, Window kWindow>
void window(const RowJob& job) {
  constexpr int64_t kStep = kLanes<hn::ScalableTag<T>>;
  constexpr WindowShape kShape = shape_of(kWindow, kStep);
  const int64_t taps = kShape.padded(job.x->max_taps);
  const WindowGroups groups(job, kStep, kShape.starts, kShape.loaded(taps, job.channels));
  auto block = taps == 2 ? write_block<In, T, kWindow, 2> : write_block<In, T, kWindow, 0>;
  if constexpr (kWindow == Window::one_fixed) {
    if (taps == 4) block = write_block<In, T, kWindow, 4>;
  }
  for (int64_t first = 0; first < job.rows; first += kRowsPerBlock) {
    const Range rows{first, std::min(first + kRowsPerBlock, job.rows)};
    if (rows.size() == 1 || block(job, first, groups.inner)) {
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        write_row<In, T, kWindow>(job, row, groups.inner);
      }
    }
    for (const Range end : groups.ends) {
      if (end.size() > 0) write_clipped<In, T, kWindow>(job, rows, end);
    }
  }
}

// A sliding window would convert each input once per tap, so it takes only the type of the sums.
template <class In, class T>
std::array<RowKernel, kWindowKinds> windows() {
  std::array<RowKernel, kWindowKinds> all{window<In, T, Window::one_fixed>,
                                          window<In, T, Window::two_fixed>};
  if constexpr (hwy::IsSame<In, T>()) {
    all[2] = window<T, T, Window::one_sliding>;
    all[3] = window<T, T, Window::two_sliding>;
  }
  // The others permute two vectors in one instruction.
  if constexpr (HWY_TARGET == HWY_AVX2) all[4] = window<In, T, Window::halves>;
  if constexpr (hwy::IsSame<T, float>()) all[5] = window<In, T, Window::per_output>;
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
