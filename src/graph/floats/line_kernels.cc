#include "graph/floats/line_kernels.h"

#include <algorithm>
#include <cmath>

#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "graph/floats/line_kernels.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd/exponential-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

using graph::Lines;

// The sums of pieces this long are added in f64, so the error does not grow with a line.
constexpr int64_t kPiece = 256;

// Sums `term(vector)` over a line, and stores the terms unless `out` is null.
template <class Term>
HWY_INLINE double sum_of(const float* in, float* out, int64_t count, const Term& term) {
  const Floats d;
  double total = 0;
  for (int64_t at = 0; at < count;) {
    const int64_t end = std::min(at + kPiece, count);
    auto sum = hn::Zero(d);
    for (; at + kSumLanes <= end; at += kSumLanes) {
      const auto terms = term(hn::LoadU(d, in + at));
      if (out != nullptr) hn::StoreU(terms, d, out + at);
      sum = hn::Add(sum, terms);
    }
    if (const auto rest = static_cast<size_t>(end - at); rest > 0) {
      const auto terms = term(hn::LoadN(d, in + at, rest));
      if (out != nullptr) hn::StoreN(terms, d, out + at, rest);
      sum = hn::Add(sum, hn::IfThenElseZero(hn::FirstN(d, rest), terms));
      at = end;
    }
    total += hn::ReduceSum(d, sum);
  }
  return total;
}

HWY_INLINE double sum_of(const float* in, int64_t count) {
  return sum_of(in, nullptr, count, [](FloatVector x) BANDLOOM_INLINE_LAMBDA { return x; });
}

// Stores `(in - shift) * factor`.
HWY_INLINE void rescale(const float* in, float* out, int64_t count, float shift, float factor) {
  const Floats d;
  int64_t at = 0;
  for (; at + kSumLanes <= count; at += kSumLanes) {
    hn::StoreU(hn::Mul(hn::Sub(hn::LoadU(d, in + at), all(shift)), all(factor)), d, out + at);
  }
  if (const auto rest = static_cast<size_t>(count - at); rest > 0) {
    hn::StoreN(hn::Mul(hn::Sub(hn::LoadN(d, in + at, rest), all(shift)), all(factor)), d, out + at,
               rest);
  }
}

// A NaN that this passes over still spoils the sum.
HWY_INLINE float largest_of(const float* in, int64_t count) {
  const Floats d;
  auto most = all(in[0]);
  int64_t at = 0;
  for (; at + kSumLanes <= count; at += kSumLanes) most = hn::Max(most, hn::LoadU(d, in + at));
  return hn::ReduceMax(
      d, hn::Max(most, hn::LoadNOr(most, d, in + at, static_cast<size_t>(count - at))));
}

void softmax(const Lines& lines) {
  for (int64_t i = 0; i < lines.lines; ++i) {
    const float* const in = lines.in + i * lines.in_stride;
    float* const out = lines.out + i * lines.out_stride;
    const auto most = all(largest_of(in, lines.count));
    const double total = sum_of(in, out, lines.count, [&](FloatVector x) BANDLOOM_INLINE_LAMBDA {
      // Attention masks give many terms that would be subnormal after the division, which is slow.
      const auto y = hn::Sub(x, most);
      return hn::IfThenZeroElse(hn::Lt(y, all(-70)), exponential(y).value());
    });
    rescale(out, out, lines.count, 0, static_cast<float>(1 / total));
  }
}

// Each step of a line waits for the one before, so several lines take turns.
void standardize(const Lines& lines, float epsilon) {
  constexpr int64_t kAtOnce = 8;
  const double share = 1 / static_cast<double>(lines.count);
  for (int64_t first = 0; first < lines.lines; first += kAtOnce) {
    const int64_t count = std::min(kAtOnce, lines.lines - first);
    const float* const in = lines.in + first * lines.in_stride;
    float means[kAtOnce];
    float factors[kAtOnce];
    for (int64_t i = 0; i < count; ++i) {
      means[i] = static_cast<float>(sum_of(in + i * lines.in_stride, lines.count) * share);
    }
    for (int64_t i = 0; i < count; ++i) {
      const auto mean = all(means[i]);
      const double squares = sum_of(in + i * lines.in_stride, nullptr, lines.count,
                                    [&](FloatVector x) BANDLOOM_INLINE_LAMBDA {
                                      return hn::Mul(hn::Sub(x, mean), hn::Sub(x, mean));
                                    });
      factors[i] = 1 / std::sqrt(static_cast<float>(squares * share) + epsilon);
    }
    for (int64_t i = 0; i < count; ++i) {
      rescale(in + i * lines.in_stride, lines.out + (first + i) * lines.out_stride, lines.count,
              means[i], factors[i]);
    }
  }
}

void sum_lines(const Lines& lines, double divisor) {
  for (int64_t i = 0; i < lines.lines; ++i) {
    lines.out[i * lines.out_stride] =
        static_cast<float>(sum_of(lines.in + i * lines.in_stride, lines.count) / divisor);
  }
}

graph::LineKernels choose_lines() {
  return {softmax, standardize, sum_lines};
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bandloom::graph {

LineKernels line_kernels(Isa isa) {
  using namespace detail;
  return BANDLOOM_FOR_ISA(isa, choose_lines)();
}

}  // namespace bandloom::graph
#endif
