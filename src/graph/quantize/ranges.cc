#include "graph/quantize/ranges.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <span>

namespace bandloom::graph {
namespace {

constexpr float kTop = 255;
// Each end of the range is tried at this many places, down to a sixteenth.
constexpr int kTries = 48;

struct Bin {
  double value;
  double count;
};

Grid grid_over(double low, double high) {
  const double scale = std::max((high - low) / kTop, 1e-12);
  return {static_cast<float>(scale), static_cast<int32_t>(std::lround(-low / scale))};
}

double error_of(Grid grid, const std::vector<Bin>& bins) {
  const double step = grid.scale;
  const double low = -grid.zero_point * step;
  const double high = low + kTop * step;
  double error = 0;
  for (const auto [value, count] : bins) {
    const double clipped = value - std::clamp(value, low, high);
    error += count * (clipped * clipped + std::min(value * value, step * step / 12));
  }
  return error;
}

bool is_level(float value) {
  return value >= 0 && value < kTop + 0.5F && std::abs(value - std::nearbyint(value)) < 1e-3F;
}

}  // namespace

void Histogram::add(const Constant& values) {
  for (const float value : std::span(values.as<float>(), values.count())) {
    if (!std::isfinite(value))
      fail("a calibration input, or a layer's result for it, is not finite");
    ++counts_[std::bit_cast<uint32_t>(value) >> 16];
    least_ = std::min(least_, value);
    most_ = std::max(most_, value);
    are_fractions_ = are_fractions_ && is_level(value * kTop);
    are_levels_ = are_levels_ && is_level(value);
  }
}

Grid Histogram::best_grid() const {
  if (are_fractions_) return {1 / kTop, 0};
  if (are_levels_) return {1, 0};
  std::vector<Bin> bins;
  for (uint32_t bits = 0; bits < counts_.size(); ++bits) {
    if (counts_[bits] == 0) continue;
    bins.push_back({std::bit_cast<float>(bits << 16 | 0x8000), static_cast<double>(counts_[bits])});
  }
  std::array<double, 2> ends{least_, most_};
  double best = error_of(grid_over(least_, most_), bins);
  for (const int end : {1, 0, 1, 0}) {
    for (int i = 0; i <= kTries; ++i) {
      std::array<double, 2> tried = ends;
      tried[end] = (end == 0 ? least_ : most_) * std::exp2(-4.0 * i / kTries);
      const double error = error_of(grid_over(tried[0], tried[1]), bins);
      if (error >= best) continue;
      best = error;
      ends = tried;
    }
  }
  return grid_over(ends[0], ends[1]);
}

}  // namespace bandloom::graph
