// Our own convention, which is also ONNX Resize's: coordinates as exact fractions where the sizes
// give them, and weights in f64.
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/arithmetic.h"
#include "ops/resize/conventions.h"
#include "ops/resize/filters.h"

namespace bandloom::detail {
namespace {

using WideInteger = __int128_t;

/// Output i lies at (i * step + start) / divisor, in input pixel indices.
template <class T>
struct Line {
  T step;
  T start;
  T divisor;
};

/// A coordinate, split so that its fraction keeps its precision on a long axis.
struct Point {
  int64_t whole = 0;
  double fraction = 0;  // in [0, 1)
};

/// `out` pixels cover `in` pixels of an input whose last index in the box is `last`.
template <class T>
Line<T> line_for(Coordinates coordinates, T in, T out, T last, T last_out, bool single) {
  switch (coordinates) {
    case Coordinates::tf_crop_and_resize:
      if (single) return {0, last, 2};
      [[fallthrough]];
    case Coordinates::align_corners:
      return single ? Line<T>{0, 0, 1} : Line<T>{last, 0, last_out};
    case Coordinates::asymmetric:
      return {in, 0, out};
    case Coordinates::tf_half_pixel_for_nn:
      return {2 * in, in, 2 * out};
    case Coordinates::pytorch_half_pixel:
      if (single) return {0, 0, 1};
      [[fallthrough]];
    default:
      return {2 * in, in - out, 2 * out};
  }
}

class Placement {
 public:
  Placement(const AxisGeometry& axis, Coordinates coordinates) {
    const Interval box = axis.box.value_or(Interval{0, static_cast<double>(axis.in_size)});
    const double extent = box.end - box.begin;
    const auto out_size = static_cast<double>(axis.out_size);
    // ONNX places samples by the unrounded length of the output, unless it aligns the corners.
    const double length = axis.scale ? *axis.scale * axis.extent : out_size;
    const bool single = axis.out_size == 1;
    shrink_ = axis.extent / length;
    is_rational_ =
        length == out_size && box.begin == std::floor(box.begin) && box.end == std::floor(box.end);
    if (is_rational_) {
      const auto in = static_cast<WideInteger>(extent);
      rational_ =
          line_for<WideInteger>(coordinates, in, axis.out_size, in - 1, axis.out_size - 1, single);
      rational_.start += static_cast<WideInteger>(box.begin) * rational_.divisor;
      return;
    }
    const bool by_factor = axis.scale && length != out_size;
    real_ = line_for<double>(coordinates, by_factor ? 1 : extent, by_factor ? *axis.scale : length,
                             extent - 1, out_size - 1, single);
    origin_ = box.begin;
    if (coordinates == Coordinates::half_pixel_symmetric) {
      origin_ += extent / 2 * (1 - out_size / length);
    }
  }

  /// Input pixels per output pixel.
  double shrink() const { return shrink_; }

  Point at(int64_t i) const {
    if (is_rational_) {
      const WideInteger numerator = i * rational_.step + rational_.start;
      const WideInteger whole = floor_div(numerator, rational_.divisor);
      return {static_cast<int64_t>(whole),
              static_cast<double>(static_cast<int64_t>(numerator - whole * rational_.divisor)) /
                  static_cast<double>(static_cast<int64_t>(rational_.divisor))};
    }
    double x = origin_ + (static_cast<double>(i) * real_.step + real_.start) / real_.divisor;
    // A scale such as 1/3 is rounded, which must not decide a tie.
    const double tie = std::nearbyint(2 * x) / 2;
    if (std::abs(x - tie) < 1e-15 * (std::abs(x) + 1)) x = tie;
    return {static_cast<int64_t>(std::floor(x)), x - std::floor(x)};
  }

 private:
  bool is_rational_;
  Line<WideInteger> rational_{};
  Line<double> real_{};
  double origin_ = 0;
  double shrink_;
};

int64_t round_point(Point point, NearestMode mode) {
  const bool up = (mode == NearestMode::ceil && point.fraction > 0) ||
                  (mode == NearestMode::round_prefer_ceil && point.fraction >= 0.5) ||
                  (mode == NearestMode::round_prefer_floor && point.fraction > 0.5);
  return point.whole + (up ? 1 : 0);
}

std::pair<Coordinates, NearestMode> resolve_modes(const ResizeOptions& options) {
  if (options.filter == Filter::nearest && !options.coordinates && !options.nearest_mode) {
    return {Coordinates::asymmetric, NearestMode::floor};
  }
  const NearestMode fallback = options.filter == Filter::nearest ? NearestMode::round_prefer_floor
                                                                 : NearestMode::round_prefer_ceil;
  return {options.coordinates.value_or(Coordinates::half_pixel),
          options.nearest_mode.value_or(fallback)};
}

// Rounding must not decide whether a tap on the filter's boundary or on a zero crossing counts.
double snap_to_halves(double x) {
  const double nearest = std::nearbyint(2 * x) / 2;
  return std::abs(x - nearest) < 1e-13 ? nearest : x;
}

}  // namespace

Band exact_band(const AxisGeometry& axis, const ResizeOptions& options) {
  const auto [coordinates, nearest_mode] = resolve_modes(options);
  const Placement placement(axis, coordinates);
  const FilterShape shape{options.filter, options.cubic_a, options.sigma};
  const bool area = options.filter == Filter::area;
  const double width = options.antialias ? std::max(1.0, placement.shrink()) : 1;
  const double radius = area ? (placement.shrink() + 1) / 2 : shape.radius() * width;
  const bool extrapolates = coordinates == Coordinates::tf_crop_and_resize;
  const bool picks = is_nearest(options.filter);

  // With this mode the fill belongs to outputs outside the input, so taps cannot also wrap.
  const Edge edge = extrapolates && options.edge == Edge::wrap ? Edge::clamp : options.edge;
  BandBuilder builder(axis.in_size, edge, axis.crop.size(), picks ? 1 : 2 * radius + 1);
  std::vector<double> weights;
  for (int64_t i = axis.crop.begin; i < axis.crop.end; ++i) {
    const Point point = placement.at(i);
    if (extrapolates &&
        (point.whole < 0 || round_point(point, NearestMode::ceil) >= axis.in_size)) {
      builder.add_fill(point.whole >= 0);
      continue;
    }
    if (picks) {
      builder.add_pick(round_point(point, nearest_mode));
      continue;
    }
    const auto first = static_cast<int64_t>(std::floor(point.fraction - radius));
    const auto last = static_cast<int64_t>(std::ceil(point.fraction + radius));
    weights.clear();
    for (int64_t tap = first; tap <= last; ++tap) {
      const double distance = static_cast<double>(tap) - point.fraction;
      const double overlap = std::min({radius - std::abs(distance), 1.0, placement.shrink()});
      weights.push_back(area ? std::max(0.0, snap_to_halves(overlap))
                             : shape(snap_to_halves(distance / width)));
    }
    normalise(weights);
    if (std::ranges::all_of(weights, [](double weight) { return weight == 0; })) {
      // A Gaussian or a box of area so narrow that it falls between the pixels.
      builder.add_pick(round_point(point, nearest_mode));
    } else {
      builder.add(point.whole + first, weights);
    }
  }
  return std::move(builder).finish();
}

}  // namespace bandloom::detail
