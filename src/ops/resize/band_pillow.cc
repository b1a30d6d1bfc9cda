// Pillow's `Image.resize`. Its u8 results depend on weights rounded to 22 bits, so the f64 steps
// before that rounding are taken in Pillow's order.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include "core/checks.h"
#include "ops/resize/conventions.h"
#include "ops/resize/filters.h"

namespace bandloom::detail {
namespace {

double pillow_weight(const FilterShape& shape, double x) {
  const double distance = std::abs(x);
  if (shape.filter != Filter::hamming || distance == 0 || distance >= 1) return shape(x);
  // Pillow's window has f32 constants.
  const double angle = distance * std::numbers::pi;
  return std::sin(angle) / angle * (0.54F + 0.46F * std::cos(angle));
}

}  // namespace

Band walking_nearest_band(const AxisGeometry& axis, double origin, double step) {
  // A crop does not shorten the walk, so its table does not bound it. Pillow's sides are ints.
  if (axis.out_size > std::numeric_limits<int32_t>::max()) {
    fail<TooLargeError>("an output of size ", axis.out_size, " on axis ", axis.axis,
                        " is too large for this peer's nearest filter; the limit is 2^31 - 1");
  }
  double x = origin + step * 0.5;
  int64_t reached = 0;
  InterruptionCounter counter;
  return pick_band(axis, [&](int64_t i) {
    for (; reached < i; ++reached) {
      x += step;
      counter.add(0);
    }
    return x;
  });
}

// Each release rounds between its passes, so their order decides its bits.
bool pillow_goes_width_first(const AxisGeometry& height, const AxisGeometry& width,
                             std::optional<PeerVersion> version) {
  const int64_t lost_rows = height.in_size - height.out_size;
  if (lost_rows <= 0 || (version && *version < PeerVersion{12, 2})) return true;
  if (version && *version < PeerVersion{13}) return height.in_size <= 100 * width.in_size;
  return lost_rows <= 2 * (width.in_size - width.out_size);
}

Band pillow_band(const AxisGeometry& axis, const ResizeOptions& options) {
  // Pillow holds the box in f32.
  const auto origin = static_cast<float>(axis.box ? axis.box->begin : 0);
  const auto limit =
      axis.box ? static_cast<float>(axis.box->end) : static_cast<float>(axis.in_size);
  const double step = static_cast<double>(limit - origin) / static_cast<double>(axis.out_size);
  if (is_nearest(options.filter)) return walking_nearest_band(axis, origin, step);
  if (axis.in_size == axis.out_size && origin == 0 && limit == static_cast<float>(axis.in_size)) {
    return pick_band(axis, std::identity{});
  }

  const FilterShape shape{.filter = options.filter, .cubic_a = -0.5};
  const double width = std::max(step, 1.0);
  const double inverse_width = 1 / width;
  const double radius = shape.radius() * width;
  BandBuilder builder(axis.in_size, Edge::clamp, axis.crop.size(), 2 * radius + 1);
  std::vector<double> weights;
  const auto weigh = [&](int64_t i) {
    const double centre = origin + (static_cast<double>(i) + 0.5) * step;
    const int64_t begin = std::max<int64_t>(static_cast<int64_t>(centre - radius + 0.5), 0);
    const int64_t end = std::min(static_cast<int64_t>(centre + radius + 0.5), axis.in_size);
    weights.clear();
    for (int64_t tap = begin; tap < end; ++tap) {
      weights.push_back(
          pillow_weight(shape, (static_cast<double>(tap) - centre + 0.5) * inverse_width));
    }
    normalise(weights);
    return begin;
  };
  // torch takes as many bits as let the largest weight of the whole axis fit.
  double unit = 0x1p22;
  for (int64_t i = 0; options.short_weights && i < axis.out_size; ++i) {
    weigh(i);
    while (std::ranges::max(weights) * unit + 0.5 >= 0x1p15) unit /= 2;
  }
  for (int64_t i = axis.crop.begin; i < axis.crop.end; ++i) {
    const int64_t begin = weigh(i);
    if (options.short_weights) {
      for (double& weight : weights) weight = std::round(weight * unit) / unit;
    }
    builder.add(begin, weights);
  }
  return std::move(builder).finish();
}

}  // namespace bandloom::detail
