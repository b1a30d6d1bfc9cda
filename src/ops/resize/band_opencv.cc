// OpenCV's `resize`. It never antialiases, except with the area filter.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "ops/resize/conventions.h"
#include "ops/resize/filters.h"

namespace bandloom::detail {
namespace {

double output_per_input(const AxisGeometry& axis) {
  return axis.scale.value_or(static_cast<double>(axis.out_size) /
                             static_cast<double>(axis.in_size));
}

// INTER_NEAREST_EXACT goes by the sizes even when given a factor. OpenCV 4 steps in 16.16 fixed
// point, which drifts on a long axis, so that decides only the ties.
Band centred_nearest_band(const AxisGeometry& axis) {
  using Wide = __int128_t;
  const Wide step = ((Wide{axis.in_size} << 16) + axis.out_size / 2) / axis.out_size;
  const Wide start = step / 2 - axis.in_size % 2;
  return pick_band(axis, [&](int64_t i) {
    const Wide centre = Wide{2 * i + 1} * axis.in_size;
    const Wide index = centre / (2 * axis.out_size);
    const bool is_tie = centre % (2 * axis.out_size) == 0;
    return is_tie && (step * i + start) >> 16 < index ? index - 1 : index;
  });
}

Band shrinking_area_band(const AxisGeometry& axis, double step) {
  // OpenCV drops a sliver this thin without giving its weight to the others, so a constant image
  // darkens. We drop it too, and rescale.
  constexpr double kSliver = 1e-3;
  BandBuilder builder(axis.in_size, Edge::exclude, axis.crop.size(), step + 1);
  std::vector<double> weights;
  for (int64_t i = axis.crop.begin; i < axis.crop.end; ++i) {
    const double begin = static_cast<double>(i) * step;
    const double end = begin + step;
    const auto first = static_cast<int64_t>(begin);
    weights.clear();
    for (int64_t tap = first; static_cast<double>(tap) < end; ++tap) {
      const auto left = static_cast<double>(tap);
      const double overlap = std::min(left + 1, end) - std::max(left, begin);
      weights.push_back(overlap > kSliver ? overlap : 0);
    }
    normalise(weights);
    builder.add(first, weights);
  }
  return std::move(builder).finish();
}

// Two taps, blended only where an output straddles two pixels.
Band growing_area_band(const AxisGeometry& axis, double scale) {
  BandBuilder builder(axis.in_size, Edge::clamp, axis.crop.size(), 2);
  for (int64_t i = axis.crop.begin; i < axis.crop.end; ++i) {
    const double left = std::floor(static_cast<double>(i) * (1 / scale));
    const auto beyond = static_cast<float>(static_cast<double>(i + 1) - (left + 1) * scale);
    const double t = beyond <= 0 ? 0 : beyond - std::floor(beyond);
    builder.add(static_cast<int64_t>(left), std::array{1 - t, t});
  }
  return std::move(builder).finish();
}

Band opencv_interpolating_band(const AxisGeometry& axis, Filter filter, double step) {
  const FilterShape shape{.filter = filter, .cubic_a = -0.75};
  const auto radius = static_cast<int64_t>(shape.radius());
  BandBuilder builder(axis.in_size, Edge::clamp, axis.crop.size(), 2 * shape.radius());
  std::vector<double> weights;
  for (int64_t i = axis.crop.begin; i < axis.crop.end; ++i) {
    double x = (static_cast<double>(i) + 0.5) * step - 0.5;
    // OpenCV's own code rounds a coordinate to f32. Its x86 builds leave the other filters to IPP,
    // which does not.
    if (filter == Filter::lanczos4) x = static_cast<float>(x);
    const int64_t first = static_cast<int64_t>(std::floor(x)) - radius + 1;
    weights.clear();
    for (int64_t tap = first; tap < first + 2 * radius; ++tap) {
      weights.push_back(shape(static_cast<double>(tap) - x));
    }
    normalise(weights);
    builder.add(first, weights);
  }
  return std::move(builder).finish();
}

}  // namespace

Band opencv_band(const AxisGeometry& axis, const ResizeOptions& options,
                 const std::vector<AxisGeometry>& all_axes) {
  if (std::ranges::all_of(all_axes, [](const auto& a) { return a.in_size == a.out_size; })) {
    return pick_band(axis, std::identity{});
  }
  const double scale = output_per_input(axis);
  const double step = 1 / scale;
  switch (options.filter) {
    case Filter::nearest:
      return pick_band(axis, [&](int64_t i) { return static_cast<double>(i) * step; });
    case Filter::nearest_exact:
      if (options.version && *options.version < PeerVersion{5}) return centred_nearest_band(axis);
      return walking_nearest_band(
          axis, 0, static_cast<double>(axis.in_size) / static_cast<double>(axis.out_size));
    case Filter::area:
      // OpenCV averages only if no axis grows, and so skips pixels. We decide for each axis.
      return scale > 1 ? growing_area_band(axis, scale) : shrinking_area_band(axis, step);
    default:
      return opencv_interpolating_band(axis, options.filter, step);
  }
}

}  // namespace bandloom::detail
