// Sums of whole rows under a wide filter. Neighbouring outputs read mostly the same rows, from an
// outer cache, so a few are summed at once and each row is loaded once for them all.
#include <algorithm>

#include "cpu/resize/kernels/lookahead.h"
#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/kernels/overlapping_blend.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

using Floats = hn::ScalableTag<float>;
using V = hn::Vec<Floats>;
constexpr int64_t kStep = kLanes<Floats>;
constexpr int kMostOutputs = 4;
// With four outputs, half of the registers hold sums.
constexpr size_t kMostVectors = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SSE2 ? 2 : 4;

int64_t end_of(const Taps& taps) {
  return taps.first + taps.count;
}

// How many outputs from `taps` on move only forwards, and leave no gap before the last one starts.
int overlapping(const Taps* taps, int64_t most) {
  int count = 1;
  while (count < std::min<int64_t>(most, kMostOutputs) && taps[count].first <= end_of(taps[0]) &&
         taps[count].first >= taps[count - 1].first &&
         end_of(taps[count]) >= end_of(taps[count - 1])) {
    ++count;
  }
  return count;
}

template <class In, int kOutputs, size_t kVectors>
class Sums {
 public:
  // From the last row to the first, the outputs join from the last, and leave from the last.
  template <class Load>
  HWY_INLINE Sums(const RowJob& job, const Taps* taps, const Load& load_vector)
      : rows_(job.src), first_position_(job.first_position) {
    HWY_UNROLL(4)
    for (int i = 0; i < kOutputs; ++i) {
      taps_[i] = taps[i];
      weights_[i] = static_cast<const float*>(job.y->weights) + taps[i].offset;
      // Adding to -0 leaves a product as it is.
      HWY_UNROLL(4)
      for (V& sum : sums[i]) sum = hn::Set(Floats(), -0.0F);
    }
    add_rows<kOutputs - 1, kOutputs - 1>(end_of(taps[kOutputs - 1]), load_vector);
  }

  V sums[kOutputs][kVectors];

 private:
  template <int kFirst, int kLast, class Load>
  HWY_INLINE void add_rows(int64_t end, const Load& load_vector) {
    const int64_t begin = kFirst > 0 ? end_of(taps_[HWY_MAX(kFirst - 1, 0)]) : taps_[kLast].first;
    for (int64_t position = end - 1; position >= begin; --position) {
      const auto* const row = static_cast<const In*>(rows_[position - first_position_]);
      V values[kVectors];
      HWY_UNROLL(4)
      for (size_t v = 0; v < kVectors; ++v) values[v] = load_vector(row, v, kLast == kOutputs - 1);
      HWY_UNROLL(4)
      for (int i = kFirst; i <= kLast; ++i) {
        const V weight = hn::Set(Floats(), weights_[i][position - taps_[i].first]);
        HWY_UNROLL(4)
        for (size_t v = 0; v < kVectors; ++v) sums[i][v] = mul_add(values[v], weight, sums[i][v]);
      }
    }
    if constexpr (kFirst > 0) {
      add_rows<kFirst - 1, kLast>(begin, load_vector);
    } else if constexpr (kLast > 0) {
      add_rows<0, kLast - 1>(begin, load_vector);
    }
  }

  const void* const* rows_;
  int64_t first_position_;
  Taps taps_[kOutputs];
  const float* weights_[kOutputs];
};

// The bytes from a row to the one that the next outputs read in its place, if rows are evenly
// spaced.
uintptr_t bytes_to_next(const RowJob& job, const Taps* taps, int outputs) {
  if (job.ahead.rows == 0 || outputs == 1 || taps[0].count < 2) return 0;
  const void* const* const rows = job.src + (taps[0].first - job.first_position);
  const int64_t advance =
      ceil_div((taps[outputs - 1].first - taps[0].first) * outputs, outputs - 1);
  return advance * (reinterpret_cast<uintptr_t>(rows[1]) - reinterpret_cast<uintptr_t>(rows[0]));
}

template <class In, int kOutputs>
HWY_NOINLINE void write_rows(const RowJob& job, int64_t first) {
  const Floats d;
  const Taps* const taps = job.y->taps + job.first_row + first;
  const uintptr_t ahead = bytes_to_next(job, taps, kOutputs);
  const auto write = [&]<size_t kVectors>(int64_t at,
                                          const auto& load_vector) BANDLOOM_INLINE_LAMBDA {
    const Sums<In, kOutputs, kVectors> all(job, taps, load_vector);
    HWY_UNROLL(4)
    for (int i = 0; i < kOutputs; ++i) {
      store(d, all.sums[i], static_cast<float*>(job.dst[first + i]) + at, false);
    }
  };
  int64_t at = 0;
  for (; at + int64_t{kMostVectors} * kStep <= job.length; at += kMostVectors * kStep) {
    write.template operator()<kMostVectors>(
        at, [&](const In* row, size_t v, bool is_fresh) BANDLOOM_INLINE_LAMBDA {
          const In* const from = row + at + v * kStep;
          if (is_fresh && v * kStep * sizeof(In) % kCacheLine == 0) {
            fetch_into_l2(reinterpret_cast<uintptr_t>(from) + ahead);
          }
          return load(d, from);
        });
  }
  for (; at < job.length; at += kStep) {
    const int64_t count = job.length - at;
    write.template operator()<1>(at, [&](const In* row, size_t, bool) BANDLOOM_INLINE_LAMBDA {
      return load_first(d, row + at, count);
    });
  }
}

template <class In>
void overlapping_blend(const RowJob& job) {
  constexpr std::array kByOutputs{write_rows<In, 1>, write_rows<In, 2>, write_rows<In, 3>,
                                  write_rows<In, 4>};
  for (int64_t row = 0, count = 0; row < job.rows; row += count) {
    const int64_t left = job.rows - row;
    count = overlapping(job.y->taps + job.first_row + row, left);
    // Two and two share more than three and one.
    if (count > 2 && left == count + 1) --count;
    kByOutputs[count - 1](job, row);
  }
}

void add(ResizeKernels& kernels) {
  kernels.overlapping_blend[DType::f32] = overlapping_blend<float>;
  kernels.overlapping_blend[DType::f16] = overlapping_blend<hwy::float16_t>;
  kernels.overlapping_blend[DType::bf16] = overlapping_blend<hwy::bfloat16_t>;
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void bandloom::detail::add_overlapping_blend_kernels(Isa isa, ResizeKernels& kernels) {
  BANDLOOM_FOR_ISA(isa, add)(kernels);
}
#endif
