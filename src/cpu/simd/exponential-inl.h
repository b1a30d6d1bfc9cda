// The exponential that the smooth activations are made of.
#if defined(BANDLOOM_SIMD_EXPONENTIAL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BANDLOOM_SIMD_EXPONENTIAL_INL_H
#undef BANDLOOM_SIMD_EXPONENTIAL_INL_H
#else
#define BANDLOOM_SIMD_EXPONENTIAL_INL_H
#endif

#include "cpu/simd/finish-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {

HWY_INLINE FloatVector all(float value) {
  return hn::Set(Floats(), value);
}

// The highest power comes first.
template <class... Lower>
HWY_INLINE FloatVector polynomial(FloatVector x, float highest, Lower... lower) {
  FloatVector sum = all(highest);
  ((sum = hn::MulAdd(sum, x, all(lower))), ...);
  return sum;
}

// e^y = power · (1 + rest), where the power of two is 0 below the normal range.
struct Exponential {
  FloatVector power;
  FloatVector rest;

  HWY_INLINE FloatVector value() const { return hn::MulAdd(power, rest, power); }
  HWY_INLINE FloatVector less_one() const {
    return hn::MulAdd(power, rest, hn::Sub(power, all(1)));
  }
};

// For y <= 0. The coefficients are a minimax fit to (e^r − 1 − r) / r² over |r| <= ln(2) / 2.
HWY_INLINE Exponential exponential(FloatVector y) {
  const Integers di;
  y = clamp(y, all(-88), all(0));
  // This sum rounds to a whole number, and leaves it with its exponent bias in the lowest bits.
  const auto shifter = all(0x1.8p23F + 127);
  const auto shifted = hn::MulAdd(y, all(1.442695F), shifter);
  const auto n = hn::Sub(shifted, shifter);
  // ln(2) in two parts, the first short enough for an exact product.
  const auto r = hn::NegMulAdd(n, all(1.4286068e-6F), hn::NegMulAdd(n, all(0x1.62e4p-1F), y));
  const auto higher =
      polynomial(r, 0.0013882519F, 0.008366542F, 0.0416672F, 0.16666543F, 0.49999997F);
  return {hn::BitCast(Floats(), hn::ShiftLeft<23>(hn::BitCast(di, shifted))),
          hn::MulAdd(hn::Mul(r, r), higher, r)};
}

}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
