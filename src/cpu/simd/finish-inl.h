// Applies a `Finish` to a tile in registers.
#if defined(BANDLOOM_SIMD_FINISH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BANDLOOM_SIMD_FINISH_INL_H
#undef BANDLOOM_SIMD_FINISH_INL_H
#else
#define BANDLOOM_SIMD_FINISH_INL_H
#endif

#include "cpu/simd/elements-inl.h"
#include "cpu/simd/finish.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {

using Floats = hn::ScalableTag<float>;
using Integers = hn::ScalableTag<int32_t>;
using FloatVector = hn::Vec<Floats>;
using IntegerVector = hn::Vec<Integers>;
inline constexpr int64_t kSumLanes = kLanes<Floats>;

/// Calls `visit(row, vector)` with constant indices, which keeps a tile in registers.
template <size_t kRows, size_t kVectors, class Visit>
HWY_INLINE void for_tile(const Visit& visit) {
  HWY_UNROLL(16)
  for (size_t vector = 0; vector < kVectors; ++vector) {
    HWY_UNROLL(16)
    for (size_t row = 0; row < kRows; ++row) visit(row, vector);
  }
}

/// On HWY_AVX3, only `Isa::avx512_vnni` may run this.
template <class Unsigned, class Signed, class Sum>
HWY_INLINE Sum add_byte_quads(Unsigned a, Signed b, Sum sum) {
#if HWY_TARGET == HWY_AVX3
  asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  return sum;
#else
  return hn::SumOfMulQuadAccumulate(hn::DFromV<Sum>(), a, b, sum);
#endif
}

template <class V, class Sum>
HWY_INLINE Sum add_bf16_pairs(V a, V b, Sum sum) {
  const hn::DFromV<Sum> d;
#if HWY_NATIVE_DOT_BF16
  Sum unused = hn::Zero(d);
  return hn::ReorderWidenMulAccumulate(d, a, b, sum, unused);
#else
  sum = hn::MulAdd(hn::PromoteOddTo(d, a), hn::PromoteOddTo(d, b), sum);
  return hn::MulAdd(hn::PromoteEvenTo(d, a), hn::PromoteEvenTo(d, b), sum);
#endif
}

/// A NaN stays, as in torch.
HWY_INLINE FloatVector clamp(FloatVector v, FloatVector low, FloatVector high) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  // x86's minimum and maximum pass on a NaN in their second operand.
  return hn::Min(high, hn::Max(low, v));
#else
  return hn::IfThenElse(hn::Gt(v, high), high, hn::IfThenElse(hn::Lt(v, low), low, v));
#endif
}

template <size_t kRows, size_t kVectors>
HWY_INLINE void finish_tile(const Finish& finish, int64_t column,
                            FloatVector (&tile)[kRows][kVectors]) {
  const Floats d;
  if (const float* const bias = finish.bias) {
    for_tile<kRows, kVectors>([&](size_t r, size_t v) BANDLOOM_INLINE_LAMBDA {
      tile[r][v] = hn::Add(tile[r][v], hn::LoadU(d, bias + column + v * kSumLanes));
    });
  }
  if (const float* const slope = finish.slope) {
    for_tile<kRows, kVectors>([&](size_t r, size_t v) BANDLOOM_INLINE_LAMBDA {
      const auto sloped = hn::Mul(tile[r][v], hn::LoadU(d, slope + column + v * kSumLanes));
      tile[r][v] = hn::IfNegativeThenElse(tile[r][v], sloped, tile[r][v]);
    });
  }
  if (finish.clamps) {
    const auto low = hn::Set(d, finish.low);
    const auto high = hn::Set(d, finish.high);
    for_tile<kRows, kVectors>([&](size_t r, size_t v) BANDLOOM_INLINE_LAMBDA {
      tile[r][v] = clamp(tile[r][v], low, high);
    });
  }
}

/// The tile is left with the bits of floats if there is a scale. Row r's sum is
/// `row_sums[r * kSumLanes]`. Sums may wrap on the way, since only the result has to fit.
template <size_t kRows, size_t kVectors>
HWY_INLINE void finish_tile(const Finish& finish, int64_t column,
                            IntegerVector (&tile)[kRows][kVectors],
                            const int32_t* row_sums = nullptr) {
  const Integers di;
  const Floats d;
  if (const int32_t* const offset = finish.offset) {
    for_tile<kRows, kVectors>([&](size_t r, size_t v) BANDLOOM_INLINE_LAMBDA {
      tile[r][v] = hn::Add(tile[r][v], hn::LoadU(di, offset + column + v * kSumLanes));
    });
  }
  if (const int32_t* const excess = finish.excess) {
    for_tile<kRows, kVectors>([&](size_t r, size_t v) BANDLOOM_INLINE_LAMBDA {
      tile[r][v] = hn::Sub(tile[r][v], hn::LoadU(di, excess + column + v * kSumLanes));
    });
  }
  if (row_sums != nullptr) {
    for_tile<kRows, kVectors>([&](size_t r, size_t v) BANDLOOM_INLINE_LAMBDA {
      const auto zero_point = hn::LoadU(di, finish.zero_point + column + v * kSumLanes);
      tile[r][v] = hn::Sub(tile[r][v], hn::Mul(zero_point, hn::Set(di, row_sums[r * kSumLanes])));
    });
  }
  if (finish.scale == nullptr) return;
  FloatVector real[kRows][kVectors];
  for_tile<kRows, kVectors>([&](size_t r, size_t v) BANDLOOM_INLINE_LAMBDA {
    real[r][v] =
        hn::Mul(hn::ConvertTo(d, tile[r][v]), hn::LoadU(d, finish.scale + column + v * kSumLanes));
  });
  finish_tile(finish, column, real);
  for_tile<kRows, kVectors>(
      [&](size_t r, size_t v) BANDLOOM_INLINE_LAMBDA { tile[r][v] = hn::BitCast(di, real[r][v]); });
}

}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
