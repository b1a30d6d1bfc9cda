// The three transforms of F(4×4, 3×3), which evaluates polynomials at 0, ±a, ±b and infinity.
#include "cpu/conv/kernels.h"
#include "cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/conv/winograd_kernels.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd/finish-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

// Near-reciprocal points round several times less than 1 and 2, and these have exact powers.
constexpr double kA = 0.625;
constexpr double kB = 1.5;
constexpr double kAA = kA * kA;
constexpr double kBB = kB * kB;
constexpr size_t kSide = kWinogradSide;
constexpr size_t kTile = kWinogradTile;

HWY_INLINE FloatVector times(double factor, FloatVector v) {
  return hn::Mul(hn::Set(Floats(), static_cast<float>(factor)), v);
}

HWY_INLINE FloatVector plus(FloatVector sum, double factor, FloatVector v) {
  return hn::MulAdd(hn::Set(Floats(), static_cast<float>(factor)), v, sum);
}

HWY_INLINE FloatVector minus(FloatVector sum, double factor, FloatVector v) {
  return hn::NegMulAdd(hn::Set(Floats(), static_cast<float>(factor)), v, sum);
}

HWY_INLINE FloatVector read(const std::byte* from) {
  return hn::LoadU(Floats(), reinterpret_cast<const float*>(from));
}

// Each of these transforms one line: it reads `in(i)`, and calls `out(i, value)`.

// The value at each point, over the product of its distances to the others.
template <class In, class Out>
HWY_INLINE void transform_weight(const In& in, const Out& out) {
  const auto at_pair = [&](size_t i, double point, double other) BANDLOOM_INLINE_LAMBDA {
    const double scale = 1 / (2 * point * point * (point * point - other * other));
    const auto even = plus(in(0), point * point, in(2));
    out(i, times(scale, plus(even, point, in(1))));
    out(i + 1, times(scale, minus(even, point, in(1))));
  };
  out(0, times(1 / (kAA * kBB), in(0)));
  at_pair(1, kA, kB);
  at_pair(3, kB, kA);
  out(5, in(2));
}

// The coefficients of x · (x² − a²) · (x² − b²), without each point's own factor.
template <class In, class Out>
HWY_INLINE void transform_input(const In& in, const Out& out) {
  const FloatVector d[kSide] = {in(0), in(1), in(2), in(3), in(4), in(5)};
  const auto at_pair = [&](size_t i, double point, double other) BANDLOOM_INLINE_LAMBDA {
    const auto even = minus(d[4], other * other, d[2]);
    const auto odd = minus(d[3], other * other, d[1]);
    out(i, plus(even, point, odd));
    out(i + 1, minus(even, point, odd));
  };
  out(0, plus(minus(d[4], kAA + kBB, d[2]), kAA * kBB, d[0]));
  at_pair(1, kA, kB);
  at_pair(3, kB, kA);
  out(5, plus(minus(d[5], kAA + kBB, d[3]), kAA * kBB, d[1]));
}

// The powers of the points.
template <class In, class Out>
HWY_INLINE void transform_output(const In& in, const Out& out) {
  const auto even_a = hn::Add(in(1), in(2));
  const auto odd_a = hn::Sub(in(1), in(2));
  const auto even_b = hn::Add(in(3), in(4));
  const auto odd_b = hn::Sub(in(3), in(4));
  out(0, hn::Add(hn::Add(in(0), even_a), even_b));
  out(1, plus(times(kA, odd_a), kB, odd_b));
  out(2, plus(times(kAA, even_a), kBB, even_b));
  out(3, plus(plus(in(5), kAA * kA, odd_a), kBB * kB, odd_b));
}

void transform_weights(const float* taps, int64_t count, const WinogradPlanes& to) {
  for (int64_t channel = 0; channel < to.channels; channel += kSumLanes) {
    FloatVector half[kSide][3];
    for (size_t x = 0; x < 3; ++x) {
      transform_weight(
          [&](size_t y) BANDLOOM_INLINE_LAMBDA {
            return hn::LoadU(Floats(), taps + (3 * y + x) * count + channel);
          },
          [&](size_t y, FloatVector v) BANDLOOM_INLINE_LAMBDA { half[y][x] = v; });
    }
    for (size_t y = 0; y < kSide; ++y) {
      transform_weight([&](size_t x) BANDLOOM_INLINE_LAMBDA { return half[y][x]; },
                       [&](size_t x, FloatVector v) BANDLOOM_INLINE_LAMBDA {
                         put(v, to.data + (kSide * y + x) * to.plane_stride + 4 * channel, false);
                       });
    }
  }
}

void transform_inputs(const std::byte* const* given_rows, int64_t pixel_stride,
                      const WinogradPlanes& given) {
  const WinogradPlanes to = given;
  const std::byte* const rows[kSide] = {given_rows[0], given_rows[1], given_rows[2],
                                        given_rows[3], given_rows[4], given_rows[5]};
  for (int64_t tile = 0; tile < to.tiles; ++tile) {
    for (int64_t channel = 0; channel < to.channels; channel += kSumLanes) {
      FloatVector half[kSide][kSide];
      int64_t at = tile * kWinogradTile * pixel_stride + 4 * channel;
      HWY_UNROLL(1)
      for (size_t x = 0; x < kSide; ++x, at += pixel_stride) {
        transform_input([&](size_t y) BANDLOOM_INLINE_LAMBDA { return read(rows[y] + at); },
                        [&](size_t y, FloatVector v) BANDLOOM_INLINE_LAMBDA { half[y][x] = v; });
      }
      std::byte* out = to.data + tile * to.tile_stride + 4 * channel;
      HWY_UNROLL(1)
      for (size_t y = 0; y < kSide; ++y, out += kWinogradSide * to.plane_stride) {
        transform_input([&](size_t x) BANDLOOM_INLINE_LAMBDA { return half[y][x]; },
                        [&](size_t x, FloatVector v)
                            BANDLOOM_INLINE_LAMBDA { put(v, out + x * to.plane_stride, false); });
      }
    }
  }
}

void transform_outputs(const WinogradPlanes& given, const Finish& given_finish,
                       std::byte* const* given_rows, int64_t pixel_stride) {
  std::byte* const rows[kTile] = {given_rows[0], given_rows[1], given_rows[2], given_rows[3]};
  const WinogradPlanes from = given;
  const Finish finish = given_finish;
  for (int64_t tile = 0; tile < from.tiles; ++tile) {
    for (int64_t channel = 0; channel < from.channels; channel += kSumLanes) {
      FloatVector half[kSide][kTile];
      const std::byte* in = from.data + tile * from.tile_stride + 4 * channel;
      HWY_UNROLL(1)
      for (size_t y = 0; y < kSide; ++y, in += kWinogradSide * from.plane_stride) {
        transform_output([&](size_t x)
                             BANDLOOM_INLINE_LAMBDA { return read(in + x * from.plane_stride); },
                         [&](size_t x, FloatVector v) BANDLOOM_INLINE_LAMBDA { half[y][x] = v; });
      }
      HWY_UNROLL(1)
      for (size_t x = 0; x < kTile; ++x) {
        FloatVector column[kTile][1];
        transform_output([&](size_t y) BANDLOOM_INLINE_LAMBDA { return half[y][x]; },
                         [&](size_t y, FloatVector v) BANDLOOM_INLINE_LAMBDA { column[y][0] = v; });
        finish_tile(finish, channel, column);
        const int64_t at = (tile * kWinogradTile + x) * pixel_stride + 4 * channel;
        for_tile<kTile, 1>([&](size_t y, size_t)
                               BANDLOOM_INLINE_LAMBDA { put(column[y][0], rows[y] + at, false); });
      }
    }
  }
}

WinogradKernels choose_winograd() {
  return {transform_weights, transform_inputs, transform_outputs};
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bandloom::detail {

WinogradKernels winograd_kernels(Isa isa) {
  return BANDLOOM_FOR_ISA(isa, choose_winograd)();
}

}  // namespace bandloom::detail
#endif
