// torch's CPU kernels. `Real` is the precision in which torch places samples; on a long axis its
// rounding moves results by far more than the tolerance, so each step rounds as torch's does.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/arithmetic.h"
#include "ops/resize/conventions.h"
#include "ops/resize/filters.h"

namespace bandloom::detail {
namespace {

template <class Real>
Real input_per_output(const AxisGeometry& axis, bool align_corners) {
  if (align_corners) {
    if (axis.out_size == 1) return 0;
    return static_cast<Real>(axis.in_size - 1) / static_cast<Real>(axis.out_size - 1);
  }
  if (axis.scale) return static_cast<Real>(1 / *axis.scale);
  return static_cast<Real>(axis.in_size) / static_cast<Real>(axis.out_size);
}

// Adaptive average pooling: whole pixels with equal weights.
Band area_band(const AxisGeometry& axis) {
  using Wide = __int128_t;
  BandBuilder builder(axis.in_size, Edge::clamp, axis.crop.size(),
                      static_cast<double>(ceil_div(axis.in_size, axis.out_size) + 1));
  std::vector<double> weights;
  for (int64_t i = axis.crop.begin; i < axis.crop.end; ++i) {
    const auto begin = static_cast<int64_t>(Wide{i} * axis.in_size / axis.out_size);
    const auto end = static_cast<int64_t>((Wide{i + 1} * axis.in_size - 1) / axis.out_size) + 1;
    weights.assign(end - begin, 1 / static_cast<double>(end - begin));
    builder.add(begin, weights);
  }
  return std::move(builder).finish();
}

// torch floors in f32 even where it multiplies in f64.
double floor_in_f32(double x) {
  return std::floor(static_cast<float>(x));
}

// torch has a kernel for small 2-D outputs, which decides some ties the other way.
bool is_small_picture(const std::vector<AxisGeometry>& axes) {
  return axes.size() == 2 && axes[0].out_size + axes[1].out_size <= 128;
}

template <class Real>
Band nearest_band(const AxisGeometry& axis, bool centred, bool small) {
  const Real step =
      small ? input_per_output<float>(axis, false) : input_per_output<Real>(axis, false);
  return pick_band(axis, [&](int64_t i) {
    const Real index = static_cast<Real>(i) + (centred ? 0.5F : 0.F);
    return floor_in_f32(centred && !small ? std::fma(step, index, Real{-0.5}) + 0.5 : index * step);
  });
}

// Keys' filter with a = -0.75.
template <class Real>
std::array<double, 4> cubic_weights(Real t) {
  const auto inner = [](Real x) {
    return std::fma(std::fma(Real{1.25}, x, Real{-2.25}) * x, x, Real{1});
  };
  const auto outer = [](Real x) {
    return std::fma(std::fma(std::fma(Real{-0.75}, x, Real{3.75}), x, Real{-6}), x, Real{3});
  };
  return {outer(t + 1), inner(t), inner(1 - t), outer(1 - t + 1)};
}

template <class Real>
Band interpolating_band(const AxisGeometry& axis, bool cubic, bool align_corners, bool fuses) {
  if (!cubic && axis.in_size == axis.out_size) return pick_band(axis, std::identity{});
  const Real step = input_per_output<Real>(axis, align_corners);
  BandBuilder builder(axis.in_size, Edge::clamp, axis.crop.size(), cubic ? 4 : 2);
  for (int64_t i = axis.crop.begin; i < axis.crop.end; ++i) {
    const auto index = static_cast<Real>(i);
    const Real centre = index + Real{0.5};
    Real x = fuses ? std::fma(step, centre, Real{-0.5}) : step * centre - Real{0.5};
    if (align_corners) x = step * index;
    if (!cubic) x = std::max<Real>(x, 0);
    const int64_t left = std::min(static_cast<int64_t>(floor_in_f32(x)), axis.in_size - 1);
    const Real t = std::clamp<Real>(x - static_cast<Real>(left), 0, 1);
    if (cubic) {
      builder.add(left - 1, cubic_weights(t));
    } else {
      builder.add(left, std::array<double, 2>{Real{1} - t, t});
    }
  }
  return std::move(builder).finish();
}

// With antialias, align_corners changes the step but not the half-pixel centres.
template <class Real>
Band antialiased_band(const AxisGeometry& axis, Filter filter, bool align_corners) {
  const Real step = input_per_output<Real>(axis, align_corners);
  if (axis.in_size == axis.out_size) return pick_band(axis, std::identity{});
  const FilterShape shape{.filter = filter, .cubic_a = -0.5};
  const Real width = std::max<Real>(step, 1);
  const auto radius = static_cast<Real>(shape.radius() * width);
  const auto inverse_width = static_cast<Real>(1.0 / width);
  BandBuilder builder(axis.in_size, Edge::clamp, axis.crop.size(), 2.0 * radius + 1);
  std::vector<double> weights;
  for (int64_t i = axis.crop.begin; i < axis.crop.end; ++i) {
    const auto centre = static_cast<Real>(step * (static_cast<double>(i) + 0.5));
    const int64_t begin = std::max<int64_t>(static_cast<int64_t>(centre - radius + 0.5), 0);
    const int64_t end = std::min(static_cast<int64_t>(centre + radius + 0.5), axis.in_size);
    weights.clear();
    for (int64_t tap = begin; tap < end; ++tap) {
      const Real distance = static_cast<Real>(tap) - centre;
      weights.push_back(shape(static_cast<Real>((distance + 0.5) * inverse_width)));
    }
    normalise(weights);
    builder.add(begin, weights);
  }
  return std::move(builder).finish();
}

template <class Real>
Band band_in(const AxisGeometry& axis, const ResizeOptions& options, bool small) {
  const bool align_corners = options.coordinates == Coordinates::align_corners;
  if (options.filter == Filter::area) return area_band(axis);
  if (is_nearest(options.filter)) {
    return nearest_band<Real>(axis, options.filter == Filter::nearest_exact, small);
  }
  if (options.antialias) return antialiased_band<Real>(axis, options.filter, align_corners);
  // Its kernels for bicubic and for small pictures fuse in every build that was tried.
  const bool cubic = options.filter == Filter::cubic;
  return interpolating_band<Real>(axis, cubic, align_corners,
                                  options.fused_coordinates || cubic || small);
}

}  // namespace

Band torch_band(const AxisGeometry& axis, const ResizeOptions& options,
                const std::vector<AxisGeometry>& all_axes, DType dtype) {
  const auto band = dtype == DType::f64 ? band_in<double> : band_in<float>;
  return band(axis, options, is_small_picture(all_axes));
}

}  // namespace bandloom::detail
