// The epilogue as passes over a tile in L1, and the smooth activations.
#include "cpu/simd/finish.h"

#include <initializer_list>

#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/finish.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd/exponential-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

template <class Sum>
void finish_run(const Finish& given, std::byte* sums, int64_t count, int64_t period) {
  const hn::ScalableTag<Sum> d;
  const Finish finish = given;
  auto* values = reinterpret_cast<Sum*>(sums);
  const int64_t step = kSumLanes % period;
  int64_t column = 0;
  for (int64_t at = 0; at < count; at += kSumLanes) {
    hn::Vec<decltype(d)> tile[1][1] = {{hn::LoadU(d, values + at)}};
    finish_tile(finish, column, tile);
    hn::StoreU(tile[0][0], d, values + at);
    column += step;
    if (column >= period) column -= period;
  }
}

void finish_rows(const Finish& finish, Matrix sums, int64_t rows, int64_t columns) {
  const Floats d;
  for (int64_t row = 0; row < rows; ++row) {
    auto* line = reinterpret_cast<float*>(sums.from(row, 0).data);
    const auto bias = all(finish.bias != nullptr ? finish.bias[row] : 0);
    const auto slope = all(finish.slope != nullptr ? finish.slope[row] : 1);
    for (int64_t at = 0; at < columns; at += kSumLanes) {
      auto v = hn::Add(hn::LoadU(d, line + at), bias);
      v = hn::IfNegativeThenElse(v, hn::Mul(v, slope), v);
      hn::StoreU(finish.clamps ? clamp(v, all(finish.low), all(finish.high)) : v, d, line + at);
    }
  }
}

HWY_INLINE FloatVector sigmoid(FloatVector x) {
  const auto small = exponential(hn::Neg(hn::Abs(x))).value();
  return hn::Div(hn::IfNegativeThenElse(x, small, all(1)), hn::Add(all(1), small));
}

HWY_INLINE FloatVector tanh(FloatVector x) {
  const auto less_one = exponential(hn::Mul(all(-2), hn::Abs(x))).less_one();
  return hn::CopySign(hn::Div(less_one, hn::Add(all(2), less_one)), x);
}

HWY_INLINE FloatVector silu(FloatVector x) {
  return hn::Mul(x, sigmoid(x));
}

// x · Φ(x). The normal distribution's tail is e^(−x²/2) · t · P(t) with t = 1 / (1 + 0.3·|x|),
// where P is a minimax fit to its relative error, so the negative side keeps its digits.
HWY_INLINE FloatVector gelu(FloatVector x) {
  const auto t = hn::Div(all(1), hn::MulAdd(all(0.3F), hn::Abs(x), all(1)));
  const auto fit = polynomial(t, 0.03619496F, -0.1593787F, 0.21011902F, -0.057167906F, 0.13041672F,
                              0.09934705F, 0.12084554F, 0.11962326F);
  const auto bell = exponential(hn::Mul(hn::Mul(all(-0.5F), x), x)).value();
  const auto tail = hn::Mul(hn::Mul(t, fit), bell);
  return hn::Mul(x, hn::IfNegativeThenElse(x, tail, hn::Sub(all(1), tail)));
}

// (1 + tanh(u)) / 2 is sigmoid(2u), with u = √(2/π) · (x + 0.044715·x³).
HWY_INLINE FloatVector gelu_tanh(FloatVector x) {
  return hn::Mul(x, sigmoid(hn::Mul(x, polynomial(hn::Mul(x, x), 0.071354814F, 1.5957692F))));
}

template <FloatVector (*kFunction)(FloatVector)>
void apply_curve(Matrix values, int64_t rows, int64_t columns) {
  const Floats d;
  for (int64_t row = 0; row < rows; ++row) {
    auto* line = reinterpret_cast<float*>(values.from(row, 0).data);
    for (int64_t at = 0; at < columns; at += kSumLanes) {
      hn::StoreU(kFunction(hn::LoadU(d, line + at)), d, line + at);
    }
  }
}

FinishKernels::Curve choose_curve(ActivationKind activation) {
  switch (activation) {
    case ActivationKind::tanh:
      return apply_curve<tanh>;
    case ActivationKind::sigmoid:
      return apply_curve<sigmoid>;
    case ActivationKind::silu:
      return apply_curve<silu>;
    case ActivationKind::gelu:
      return apply_curve<gelu>;
    case ActivationKind::gelu_tanh:
      return apply_curve<gelu_tanh>;
    default:
      return nullptr;
  }
}

FinishKernels choose_finish(ActivationKind activation) {
  return {finish_run<float>, finish_run<int32_t>, finish_rows, choose_curve(activation)};
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bandloom::detail {

FinishKernels finish_kernels(Isa isa, ActivationKind activation) {
  return BANDLOOM_FOR_ISA(isa, choose_finish)(activation);
}

}  // namespace bandloom::detail
#endif
