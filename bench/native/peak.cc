// The peak of a core: multiply-adds on registers alone, in the best exact way that it has.
#include "cpu/matmul/kernels.h"
#include "cpu/parallel.h"
#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "peak.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd/finish-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

constexpr size_t kChains = 12;

// The compiler must neither fold the products nor drop the sums.
template <class V>
HWY_INLINE void hide(V& v) {
#if HWY_ARCH_X86
  asm volatile("" : "+v"(v.raw));
#else
  asm volatile("" : "+w"(v.raw));
#endif
}

// Returns the multiply-adds done.
template <class Sum, class Factor, class Step>
HWY_INLINE int64_t spin(int64_t rounds, const Step& step) {
  const hn::ScalableTag<Sum> d;
  const hn::ScalableTag<Factor> factors;
  auto factor = hn::BitCast(factors, hn::Set(Integers(), 0x3A5B3C7D));
  hn::Vec<decltype(d)> sums[kChains];
  for_tile<kChains, 1>([&](size_t i, size_t) BANDLOOM_INLINE_LAMBDA { sums[i] = hn::Zero(d); });
  for (int64_t round = 0; round < rounds; ++round) {
    for_tile<kChains, 1>([&](size_t i, size_t) BANDLOOM_INLINE_LAMBDA {
      hide(factor);
      sums[i] = step(factor, sums[i]);
      hide(sums[i]);
    });
  }
  return rounds * int64_t{kChains} * kLanes<decltype(factors)>;
}

// `kind` is an index of `KINDS` in product_peers.py.
int64_t multiply_add(int64_t kind, int64_t rounds) {
#if HWY_TARGET == HWY_AVX3_ZEN4
  if (kind == 2) {
    return spin<float, hwy::bfloat16_t>(rounds, [](auto x, auto sum) BANDLOOM_INLINE_LAMBDA {
      auto unused = hn::Zero(Floats());
      return hn::ReorderWidenMulAccumulate(Floats(), x, x, sum, unused);
    });
  }
#endif
  if (kind == 3 && has_byte_quads(active_isa())) {
    return spin<int32_t, int8_t>(rounds, [](auto x, auto sum) BANDLOOM_INLINE_LAMBDA {
      return add_byte_quads(hn::BitCast(hn::ScalableTag<uint8_t>(), x), x, sum);
    });
  }
  if (kind == 3) {
    return spin<int32_t, int16_t>(rounds, [](auto x, auto sum) BANDLOOM_INLINE_LAMBDA {
      return hn::Add(sum, hn::WidenMulPairwiseAdd(Integers(), x, x));
    });
  }
  return spin<float, float>(
      rounds, [](auto x, auto sum) BANDLOOM_INLINE_LAMBDA { return hn::MulAdd(x, x, sum); });
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bandloom::detail {

/// Does about `count` multiply-adds, shared over the threads.
extern "C" [[gnu::visibility("default")]] void bench_peak(int64_t kind, int64_t count,
                                                          int64_t threads) {
  const auto spin = BANDLOOM_FOR_ISA(active_isa(), multiply_add);
  const int64_t rounds = count / threads / spin(kind, 1);
  parallel_for(default_executor(), threads, static_cast<int>(threads),
               [&](int64_t, int) { spin(kind, rounds); });
}

}  // namespace bandloom::detail
#endif
