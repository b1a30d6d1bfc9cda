#include "graph/floats/pointwise_kernels.h"

#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "graph/floats/pointwise_kernels.cc"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>

#include "cpu/simd/exponential-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

using graph::Arithmetic;

// x · tanh(ln(1 + e^x)) is x · n / (n + 2) with n = e^x · (e^x + 2). Above zero, both are divided
// by e^2x.
HWY_INLINE FloatVector mish(FloatVector x) {
  const auto e = exponential(hn::Neg(hn::Abs(x))).value();
  const auto n =
      hn::IfNegativeThenElse(x, hn::Mul(e, hn::Add(e, all(2))), hn::MulAdd(e, all(2), all(1)));
  const auto rest = hn::IfNegativeThenElse(x, all(2), hn::Mul(hn::Add(e, e), e));
  return hn::Mul(x, hn::Div(n, hn::Add(n, rest)));
}

// Highway's functions leave out NaN, and arguments whose result is beyond the range of f32.
template <class D>
HWY_INLINE hn::Vec<D> full_exp(D d, hn::Vec<D> x) {
  const auto result = hn::Exp(d, hn::Min(hn::Max(x, hn::Set(d, -110)), hn::Set(d, 100)));
  return hn::IfThenElse(hn::IsNaN(x), x, result);
}

template <class D>
HWY_INLINE hn::Vec<D> full_log(D d, hn::Vec<D> x) {
  const auto infinity = hn::Inf(d);
  const auto is_positive = hn::Gt(x, hn::Zero(d));
  const auto others = hn::IfThenElse(hn::Eq(x, hn::Zero(d)), hn::Neg(infinity), hn::NaN(d));
  return hn::IfThenElse(is_positive, hn::IfThenElse(hn::Lt(x, infinity), hn::Log(d, x), x), others);
}

// Minimax fits, to erf(x) / x below 1 and to ln(erfc(x)) from there to 4.
HWY_INLINE FloatVector error_function(FloatVector x) {
  const auto size = clamp(hn::Abs(x), all(0), all(4));
  const auto near = polynomial(hn::Mul(x, x), 7.889048e-05F, -0.0008020822F, 0.0051895333F,
                               -0.026854444F, 0.112836F, -0.37612626F, 1.1283791F);
  const auto far = polynomial(hn::Sub(size, all(1)), 0.00018557656F, -0.001826174F, 0.009890908F,
                              -0.0415007F, -0.8431183F, -2.6389668F, -1.8496056F);
  return hn::IfThenElse(hn::Ge(size, all(1)),
                        hn::CopySign(hn::Sub(all(1), exponential(far).value()), x),
                        hn::Mul(x, near));
}

// In f64, since the exponential multiplies the logarithm's error by up to 88. The special cases are
// those of C's `pow`.
void raise_run(const float* a, const float* b, float* out, int64_t count) {
  const hn::ScalableTag<double> d;
  const hn::Rebind<float, decltype(d)> narrow;
  const auto one = hn::Set(d, 1);
  for (int64_t at = 0; at < count; at += kLanes<decltype(d)>) {
    const auto x = hn::PromoteTo(d, hn::LoadU(narrow, a + at));
    const auto y = hn::PromoteTo(d, hn::LoadU(narrow, b + at));
    const auto size = hn::Abs(x);
    const auto is_one = hn::Or(hn::Eq(y, hn::Zero(d)),
                               hn::Or(hn::Eq(x, one), hn::And(hn::Eq(size, one), hn::IsInf(y))));
    const auto power = hn::IfThenElse(is_one, one, full_exp(d, hn::Mul(y, full_log(d, size))));
    const auto half = hn::Mul(y, hn::Set(d, 0.5));
    const auto is_whole = hn::Eq(hn::Floor(y), y);
    const auto is_odd = hn::AndNot(hn::Eq(hn::Floor(half), half), is_whole);
    const auto is_undefined =
        hn::AndNot(is_whole, hn::And(hn::Lt(x, hn::Zero(d)), hn::IsFinite(x)));
    const auto result = hn::IfThenElse(is_odd, hn::CopySign(power, x), power);
    hn::StoreU(hn::DemoteTo(narrow, hn::IfThenElse(is_undefined, hn::NaN(d), result)), narrow,
               out + at);
  }
}

template <Arithmetic kKind>
HWY_INLINE FloatVector apply(FloatVector a, FloatVector b) {
  switch (kKind) {
    case Arithmetic::add:
      return hn::Add(a, b);
    case Arithmetic::sub:
      return hn::Sub(a, b);
    case Arithmetic::mul:
      return hn::Mul(a, b);
    case Arithmetic::div:
      return hn::Div(a, b);
    case Arithmetic::min:
      return hn::IfThenElse(hn::Or(hn::Lt(b, a), hn::IsNaN(b)), b, a);
    case Arithmetic::max:
      return hn::IfThenElse(hn::Or(hn::Gt(b, a), hn::IsNaN(b)), b, a);
    case Arithmetic::prelu:
      return hn::IfNegativeThenElse(a, hn::Mul(a, b), a);
    case Arithmetic::elu:
      return hn::IfNegativeThenElse(a, hn::Mul(b, exponential(a).less_one()), a);
    case Arithmetic::abs:
      return hn::Abs(a);
    case Arithmetic::sqrt:
      return hn::Sqrt(a);
    case Arithmetic::floor:
      return hn::Floor(a);
    case Arithmetic::round:
      return hn::Round(a);
    case Arithmetic::exp:
      return full_exp(Floats(), a);
    case Arithmetic::log:
      return full_log(Floats(), a);
    case Arithmetic::erf:
      return error_function(a);
    case Arithmetic::pow:
    case Arithmetic::mish:
      break;
  }
  return mish(a);
}

template <Arithmetic kKind>
void map_run(const float* a, const float* b, float* out, int64_t count) {
  const Floats d;
  for (int64_t at = 0; at < count; at += kSumLanes) {
    hn::StoreU(apply<kKind>(hn::LoadU(d, a + at), hn::LoadU(d, b + at)), d, out + at);
  }
}

template <size_t... kKinds>
graph::PointwiseKernel choose_among(Arithmetic arithmetic, std::index_sequence<kKinds...> /*all*/) {
  return std::array{map_run<static_cast<Arithmetic>(kKinds)>...}[static_cast<size_t>(arithmetic)];
}

graph::PointwiseKernel choose_pointwise(Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::pow) return raise_run;
  return choose_among(arithmetic,
                      std::make_index_sequence<static_cast<size_t>(Arithmetic::mish) + 1>());
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bandloom::graph {

PointwiseKernel pointwise_kernel(Isa isa, Arithmetic arithmetic) {
  using namespace detail;
  return BANDLOOM_FOR_ISA(isa, choose_pointwise)(arithmetic);
}

}  // namespace bandloom::graph
#endif
