// Sums of whole rows under a wide filter. Each row of the input is read once, and added to all the
// outputs that it belongs to, which wait in their rows of dst meanwhile.
#include <algorithm>
#include <span>

#include "cpu/resize/kernels/lookahead.h"
#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/kernels/accumulate.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

constexpr int kMostOutputs = 6;
// More rows than this side by side defeat the hardware's prefetching and the cache's ways.
constexpr int64_t kMostRows = 8;
// In bytes, from the second-level cache to the first.
constexpr uintptr_t kLoadsAhead = 384;
constexpr size_t kRegisters = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SSE2 ? 16 : 32;

// Adding to -0 leaves a product as it is.
template <class Sum>
constexpr Sum kNothing = -0.0;

int64_t end_of(const Taps& taps) {
  return taps.first + taps.count;
}

// Adds `positions` to the outputs from `first` on, which all read all of them.
template <class In, class Sum, int kOutputs>
HWY_NOINLINE void add_rows(const RowJob& job, int64_t first, Range positions) {
  const hn::ScalableTag<Sum> d;
  using V = hn::Vec<decltype(d)>;
  constexpr int64_t kStep = kLanes<decltype(d)>;
  constexpr size_t kMostVectors = 4 * (kOutputs + 1) < kRegisters ? 4 : 2;
  const Taps* const taps = job.y->taps + job.first_row + first;
  struct Row {
    const In* values;
    Sum weights[kOutputs];
  } all_rows[kMostRows];
  const std::span rows(all_rows, positions.size());
  int64_t position = positions.end;
  for (Row& row : rows) {
    row.values = static_cast<const In*>(job.src[--position - job.first_position]);
    HWY_UNROLL(6)
    for (int i = 0; i < kOutputs; ++i) {
      row.weights[i] =
          static_cast<const Sum*>(job.y->weights)[taps[i].offset + position - taps[i].first];
    }
  }
  Sum* dst[kOutputs];
  HWY_UNROLL(6)
  for (int i = 0; i < kOutputs; ++i) dst[i] = static_cast<Sum*>(job.dst[first + i]);
  // As a rule only the first output begins here.
  const bool begins = end_of(taps[0]) == positions.end;
  for (int i = 1; i < kOutputs && end_of(taps[i]) == positions.end; ++i) {
    std::fill_n(dst[i], job.length, kNothing<Sum>);
  }
  const auto add = [&]<size_t kVectors>(int64_t at, const auto& read) BANDLOOM_INLINE_LAMBDA {
    V sums[kOutputs][kVectors];
    HWY_UNROLL(6)
    for (int i = 0; i < kOutputs; ++i) {
      HWY_UNROLL(4)
      for (size_t v = 0; v < kVectors; ++v) {
        sums[i][v] =
            i == 0 && begins ? hn::Set(d, kNothing<Sum>) : hn::Load(d, dst[i] + at + v * kStep);
      }
    }
    for (const Row& row : rows) {
      V values[kVectors];
      HWY_UNROLL(4)
      for (size_t v = 0; v < kVectors; ++v) values[v] = read(row.values + at, v);
      HWY_UNROLL(6)
      for (int i = 0; i < kOutputs; ++i) {
        const V weight = hn::Set(d, row.weights[i]);
        HWY_UNROLL(4)
        for (size_t v = 0; v < kVectors; ++v) sums[i][v] = mul_add(values[v], weight, sums[i][v]);
      }
    }
    HWY_UNROLL(6)
    for (int i = 0; i < kOutputs; ++i) store(d, sums[i], dst[i] + at, false);
  };
  const uintptr_t to_next = -job.ahead.row_stride * positions.size();
  const int64_t length = job.length;
  int64_t at = 0;
  for (; at + int64_t{kMostVectors} * kStep <= length; at += kMostVectors * kStep) {
    add.template operator()<kMostVectors>(at, [&](const In* from, size_t v) BANDLOOM_INLINE_LAMBDA {
      if (v * kStep * sizeof(In) % kCacheLine == 0) {
        const auto address = reinterpret_cast<uintptr_t>(from + v * kStep);
        fetch_into_l2(address + to_next);
        Lookahead(address + kLoadsAhead, 0).fetch<1>();
      }
      return load(d, from + v * kStep);
    });
  }
  for (; at < length; at += kStep) {
    add.template operator()<1>(at, [&](const In* from, size_t) BANDLOOM_INLINE_LAMBDA {
      return length - at >= kStep ? load(d, from) : load_first(d, from, length - at);
    });
  }
}

// After `positions` of a long sum: every `kTapsPerPart` it is set aside and starts afresh.
template <class Sum>
void set_aside(const RowJob& job, int64_t output, Range positions) {
  const Taps& taps = job.y->taps[job.first_row + output];
  const bool is_last = positions.begin == taps.first;
  if (!is_last && positions.begin % kTapsPerPart != 0) return;
  const bool is_first = positions.begin / kTapsPerPart == (end_of(taps) - 1) / kTapsPerPart;
  auto* const part = static_cast<Sum*>(job.dst[output]);
  auto* const total =
      reinterpret_cast<Sum*>(job.spare.rows + output % job.spare.count * job.spare.stride);
  const hn::ScalableTag<Sum> d;
  for (int64_t at = 0; at < job.length; at += kLanes<decltype(d)>) {
    const auto nothing = hn::Set(d, kNothing<Sum>);
    const auto sum = hn::Add(hn::Load(d, part + at), is_first ? nothing : hn::Load(d, total + at));
    hn::Store(sum, d, total + at);
    hn::Store(is_last ? sum : nothing, d, part + at);
  }
}

template <class In, class Sum>
void accumulate(const RowJob& job) {
  constexpr std::array<void (*)(const RowJob&, int64_t, Range), kMostOutputs> kByOutputs{
      add_rows<In, Sum, 1>, add_rows<In, Sum, 2>, add_rows<In, Sum, 3>,
      add_rows<In, Sum, 4>, add_rows<In, Sum, 5>, add_rows<In, Sum, 6>};
  const Taps* const taps = job.y->taps + job.first_row;
  Range open{job.rows, job.rows};
  for (int64_t end = job.end_position, begin = 0; end > job.first_position; end = begin) {
    while (open.begin > 0 && end_of(taps[open.begin - 1]) >= end) --open.begin;
    while (open.end > open.begin && taps[open.end - 1].first >= end) --open.end;
    // Up to where an output opens or closes.
    begin = std::max(job.first_position, (end - 1) / kTapsPerPart * kTapsPerPart);
    if (open.begin > 0) begin = std::max(begin, end_of(taps[open.begin - 1]));
    if (open.size() == 0) continue;
    begin = std::max(begin, taps[open.end - 1].first);
    begin = end - ceil_div(end - begin, ceil_div(end - begin, kMostRows));
    for (int64_t first = open.begin; first < open.end; first += kMostOutputs) {
      kByOutputs[std::min<int64_t>(open.end - first, kMostOutputs) - 1](job, first, {begin, end});
    }
    for (int64_t i = open.begin; job.spare.count > 0 && i < open.end; ++i) {
      set_aside<Sum>(job, i, {begin, end});
    }
  }
}

void add(ResizeKernels& kernels) {
  kernels.accumulate[DType::f32] = accumulate<float, float>;
  kernels.accumulate[DType::f16] = accumulate<hwy::float16_t, float>;
  kernels.accumulate[DType::bf16] = accumulate<hwy::bfloat16_t, float>;
  kernels.accumulate[DType::u8] = accumulate<uint8_t, float>;
  kernels.accumulate[DType::u16] = accumulate<uint16_t, float>;
  kernels.accumulate[DType::f64] = accumulate<double, double>;
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void bandloom::detail::add_accumulate_kernels(Isa isa, ResizeKernels& kernels) {
  BANDLOOM_FOR_ISA(isa, add)(kernels);
}
#endif
