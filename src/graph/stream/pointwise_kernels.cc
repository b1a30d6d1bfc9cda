#include "graph/stream/pointwise_kernels.h"

#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "graph/stream/pointwise_kernels.cc"
#include <hwy/foreach_target.h>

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
