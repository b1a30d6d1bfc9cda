// Multiplies the non-zeros alone.
#include <span>
#include <utility>

#include "cpu/simd/dispatch.h"
#include "cpu/sparse/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/sparse/index_kernels.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd/finish-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

HWY_INLINE int64_t index_in(uint64_t four, int place) {
  return static_cast<uint16_t>(four >> (16 * place));
}

// With vectors along the entries, for an x that is gapless.
void multiply_one_column(const IndexJob& given) {
  const hn::Full128<float> d;
  const IndexJob job = given;
  const auto* const x = reinterpret_cast<const float*>(job.x);
  const uint16_t* indices = job.indices;
  const float* values = job.values;
  for (const Segment segment : std::span(job.segments, job.segment_count)) {
    auto sum = hn::Zero(d);
    const int64_t count = segment.count;
    int64_t at = 0;
    for (; at + 4 <= count; at += 4) {
      const auto four = hn::Dup128VecFromValues(d, x[indices[at]], x[indices[at + 1]],
                                                x[indices[at + 2]], x[indices[at + 3]]);
      sum = hn::MulAdd(four, hn::LoadU(d, values + at), sum);
    }
    float rest = 0;
    for (; at < count; ++at) rest += x[indices[at]] * values[at];
    indices += count;
    values += count;
    reinterpret_cast<float*>(job.sums)[segment.row] += hn::ReduceSum(d, sum) + rest;
  }
}

template <class D, size_t kVectors>
void multiply_by_indices(const IndexJob& given) {
  // A multiply-add takes four cycles, so a narrow panel takes entries in turns.
  constexpr size_t kChains = kVectors == 1 ? 4 : kVectors < 4 ? 2 : 1;
  const D d;
  const IndexJob job = given;
  const uint16_t* indices = job.indices;
  const float* values = job.values;
  const std::byte* ahead = job.ahead;
  for (int64_t i = 0; i < job.segment_count; ++i, ahead += job.ahead_stride) {
    const Segment segment = job.segments[i];
    auto* const out = reinterpret_cast<float*>(job.sums + segment.row * job.sums_stride);
    hn::Vec<D> sums[kChains][kVectors];
    for_tile<kChains, kVectors>([&](size_t chain, size_t v)
                                    BANDLOOM_INLINE_LAMBDA { sums[chain][v] = hn::Zero(d); });
    if constexpr (kLanes<D> == kSumLanes) {
      __builtin_prefetch(ahead, 0, 2);
      __builtin_prefetch(ahead + kCacheLine, 0, 2);
    }
    const auto add = [&](size_t chain, int64_t index, hn::Vec<D> weight) BANDLOOM_INLINE_LAMBDA {
      const auto* x = reinterpret_cast<const float*>(job.x + index * job.x_stride);
      HWY_UNROLL(8)
      for (size_t v = 0; v < kVectors; ++v) {
        sums[chain][v] = hn::MulAdd(weight, hn::LoadU(d, x + v * kLanes<D>), sums[chain][v]);
      }
    };
    const int64_t count = segment.count;
    int64_t entry = 0;
    for (; kChains > 1 && entry + 4 <= count; entry += 4) {
      // Loads are the limit, so four weights share one.
      const auto weights = hn::LoadDup128(d, values + entry);
      const auto four = bits_at<uint64_t>(reinterpret_cast<const std::byte*>(indices + entry));
      add(0, index_in(four, 0), hn::Broadcast<0>(weights));
      add(1 % kChains, index_in(four, 1), hn::Broadcast<1>(weights));
      add(2 % kChains, index_in(four, 2), hn::Broadcast<2>(weights));
      add(3 % kChains, index_in(four, 3), hn::Broadcast<3>(weights));
    }
    for (; entry < count; ++entry) add(0, indices[entry], hn::Set(d, values[entry]));
    for_tile<kChains, kVectors>([&](size_t chain, size_t v) BANDLOOM_INLINE_LAMBDA {
      if (chain > 0) sums[0][v] = hn::Add(sums[0][v], sums[chain][v]);
      float* const to = out + v * kLanes<D>;
      if (chain == kChains - 1) hn::StoreU(hn::Add(sums[0][v], hn::LoadU(d, to)), d, to);
    });
    indices += count;
    values += count;
  }
}

template <size_t... kLess>
IndexKernels collect_widths(std::index_sequence<kLess...> /*vectors*/) {
  return {kSumLanes,
          multiply_one_column,
          multiply_by_indices<hn::Full128<float>, 1>,
          {multiply_by_indices<Floats, kLess + 1>...}};
}

const IndexKernels& choose_index_kernels() {
  static const IndexKernels kernels = collect_widths(std::make_index_sequence<kMaxIndexVectors>());
  return kernels;
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bandloom::detail {

const IndexKernels& index_kernels(Isa isa) {
  return BANDLOOM_FOR_ISA(isa, choose_index_kernels)();
}

}  // namespace bandloom::detail
#endif
