// Two taps on both axes of short rows, in one pass. A few vectors of columns go down a batch of
// rows, with their tables and the two rows that they blend in registers. The sums are those of a
// window and a blend. It never streams, since such stores are slow in pieces this short.
#include <algorithm>

#include "cpu/resize/kernels/lookahead.h"
#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/kernels/bilinear.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

using Floats = hn::ScalableTag<float>;
using V = hn::Vec<Floats>;
constexpr int64_t kStep = kLanes<Floats>;
// Each group takes six registers.
constexpr size_t kMostGroups = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SSE2 ? 2 : 4;

// One group of outputs along a row, from a window of `kVectors`.
template <int kVectors>
class Group {
 public:
  HWY_INLINE Group(const RowJob& job, int64_t group) {
    const float* const table = reinterpret_cast<const float*>(job.x->windows) + group * 3 * kStep;
    const hn::RebindToSigned<Floats> di;
    const auto first = hn::BitCast(di, hn::Load(Floats(), table));
    const auto next = hn::Add(first, hn::Set(di, static_cast<int32_t>(job.channels)));
    // Lanes past the row's end may leave the window.
    const auto last_lane = hn::Set(di, kVectors * kStep - 1);
    indices_[0] = hn::And(first, last_lane);
    indices_[1] = hn::And(next, last_lane);
    weights_[0] = hn::Load(Floats(), table + kStep);
    weights_[1] = hn::Load(Floats(), table + 2 * kStep);
    start_ = job.x->window_starts[group] - job.in.begin * job.channels;
  }
  Group() = default;

  /// `load_vector(at)` reads the row from that element on.
  template <class Load>
  HWY_INLINE V filter(const Load& load_vector) const {
    const Floats d;
    const V low = load_vector(start_);
    const V high = kVectors == 2 ? load_vector(start_ + kStep) : low;
    const auto add = [&](int tap, V sum) BANDLOOM_INLINE_LAMBDA {
      const auto indices = hn::IndicesFromVec(d, indices_[tap]);
      const V picked = kVectors == 2 ? hn::TwoTablesLookupLanes(d, low, high, indices)
                                     : hn::TableLookupLanes(low, indices);
      // The zero that pads a single tap must not meet a NaN.
      const auto counts = hn::Ne(weights_[tap], hn::Zero(d));
      return mul_add(hn::IfThenElseZero(counts, picked), weights_[tap], sum);
    };
    return add(0, add(1, hn::Zero(d)));
  }

 private:
  hn::Vec<hn::RebindToSigned<Floats>> indices_[2];
  V weights_[2];
  int64_t start_;
};

// Calls `take(row, sums)` for each row of the job. `read(row, at)` loads a vector of the input.
template <class T, int kVectors, size_t kGroups, class Read, class Take>
HWY_INLINE void go_down(const RowJob& job, int64_t first_group, const Read& read,
                        const Take& take) {
  Group<kVectors> groups[kGroups];
  HWY_UNROLL(4)
  for (size_t g = 0; g < kGroups; ++g) groups[g] = {job, first_group + static_cast<int64_t>(g)};
  const void* const* const src = job.src;
  const int64_t first_position = job.first_position;
  const auto filter = [&](int64_t position, V(&to)[kGroups]) BANDLOOM_INLINE_LAMBDA {
    const auto* const row = static_cast<const T*>(src[position - first_position]);
    HWY_UNROLL(4)
    for (size_t g = 0; g < kGroups; ++g) {
      to[g] = groups[g].filter([&](int64_t at) BANDLOOM_INLINE_LAMBDA { return read(row, at); });
    }
  };
  const Taps* const taps = job.y->taps + job.first_row;
  const auto* const all_weights = static_cast<const float*>(job.y->weights);
  const int64_t rows = job.rows;
  V above[kGroups] = {};
  V below[kGroups] = {};
  // The positions that those two hold.
  int64_t of_above = -1;
  int64_t of_below = -1;
  for (int64_t row = 0; row < rows; ++row) {
    const auto [first, count, offset] = taps[row];
    if (first != of_above) {
      if (first == of_below) {
        HWY_UNROLL(4)
        for (size_t g = 0; g < kGroups; ++g) above[g] = below[g];
      } else {
        filter(first, above);
      }
      of_above = first;
    }
    const V weight = hn::Set(Floats(), all_weights[offset]);
    V sums[kGroups];
    if (HWY_LIKELY(count == 2)) {
      if (of_below != first + 1) filter(of_below = first + 1, below);
      const V next_weight = hn::Set(Floats(), all_weights[offset + 1]);
      HWY_UNROLL(4)
      for (size_t g = 0; g < kGroups; ++g) {
        sums[g] = mul_add(above[g], weight, hn::Mul(below[g], next_weight));
      }
    } else {
      HWY_UNROLL(4)
      for (size_t g = 0; g < kGroups; ++g) sums[g] = hn::Mul(above[g], weight);
    }
    take(row, sums);
  }
}

uintptr_t address_of(const void* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

// The hardware foresees none of these accesses, so each has the next batch's lines fetched.
template <class T, int kVectors, size_t kGroups>
HWY_NOINLINE void write_whole(const RowJob& job, Range groups) {
  constexpr uintptr_t kBytes = kGroups * kStep * sizeof(T);
  void* const* const dst = job.dst;
  const Taps& last = job.y->taps[job.first_row + job.rows - 1];
  const uintptr_t next_input =
      address_of(job.src[last.first + last.count - 1 - job.first_position]) -
      address_of(job.src[0]);
  const uintptr_t stride = address_of(dst[std::min<int64_t>(job.rows - 1, 1)]) - address_of(dst[0]);
  // Memory delivers gapless rows fastest in order.
  const bool is_gapless = stride == job.length * sizeof(T);
  const uintptr_t per_row = is_gapless ? kBytes : stride;
  const uintptr_t per_element = sizeof(T) * (is_gapless ? job.rows : 1);
  for (int64_t group = groups.begin; group < groups.end; group += kGroups) {
    const int64_t at = group * kStep - job.out.begin * job.channels;
    uintptr_t next_output = address_of(dst[0]) + job.rows * stride + at * per_element;
    const auto read = [&](const T* row, int64_t from) BANDLOOM_INLINE_LAMBDA {
      fetch_into_l2(address_of(row + from) + next_input);
      return load(Floats(), row + from);
    };
    const auto write = [&](int64_t row, const V(&sums)[kGroups]) BANDLOOM_INLINE_LAMBDA {
      HWY_UNROLL(4)
      for (uintptr_t line = 0; line < kBytes; line += kCacheLine) fetch_into_l2(next_output + line);
      next_output += per_row;
      store(Floats(), sums, static_cast<T*>(dst[row]) + at, false);
    };
    go_down<T, kVectors, kGroups>(job, group, read, write);
  }
}

// A group that leaves the readable input, or lies partly outside the job.
template <class T, int kVectors>
HWY_NOINLINE void write_clipped(const RowJob& job, int64_t group) {
  const int64_t at = group * kStep - job.out.begin * job.channels;
  const int64_t skipped = std::max<int64_t>(-at, 0);
  const int64_t count = std::min(kStep, job.length - at) - skipped;
  const int64_t readable = job.readable;
  void* const* const dst = job.dst;
  go_down<T, kVectors, 1>(
      job, group,
      [&](const T* row, int64_t from)
          BANDLOOM_INLINE_LAMBDA { return load_clipped(Floats(), row, from, readable); },
      [&](int64_t row, const V(&sums)[1]) BANDLOOM_INLINE_LAMBDA {
        const V wanted =
            HWY_UNLIKELY(skipped > 0) ? hn::SlideDownLanes(Floats(), sums[0], skipped) : sums[0];
        put_first(narrow<T>(Floats(), wanted), static_cast<T*>(dst[row]) + at + skipped, count);
      });
}

template <class T, int kVectors>
void bilinear(const RowJob& job) {
  const WindowGroups groups(job, kStep, 1, kVectors * kStep);
  const Range all{groups.ends[0].begin, groups.ends[1].end};
  const int64_t origin = job.out.begin * job.channels;
  const int64_t begin = std::max(groups.inner.begin, ceil_div(origin, kStep));
  const int64_t end = std::max(begin, std::min(groups.inner.end, (origin + job.length) / kStep));
  const int64_t many = begin + (end - begin) / kMostGroups * kMostGroups;
  for (int64_t group = all.begin; group < begin; ++group) write_clipped<T, kVectors>(job, group);
  if (begin < many) write_whole<T, kVectors, kMostGroups>(job, {begin, many});
  if (many < end) write_whole<T, kVectors, 1>(job, {many, end});
  for (int64_t group = end; group < all.end; ++group) write_clipped<T, kVectors>(job, group);
}

void add(ResizeKernels& kernels) {
  // SSE2 is faster in two passes.
  if constexpr (HWY_TARGET != HWY_SSE2) {
    kernels.bilinear[DType::f32] = {bilinear<float, 1>, bilinear<float, 2>};
    kernels.bilinear[DType::f16] = {bilinear<hwy::float16_t, 1>, bilinear<hwy::float16_t, 2>};
    kernels.bilinear[DType::bf16] = {bilinear<hwy::bfloat16_t, 1>, bilinear<hwy::bfloat16_t, 2>};
  }
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void bandloom::detail::add_bilinear_kernels(Isa isa, ResizeKernels& kernels) {
  BANDLOOM_FOR_ISA(isa, add)(kernels);
}
#endif
