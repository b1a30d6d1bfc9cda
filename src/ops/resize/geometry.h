// From options to the sizes and scale of each resized axis.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "bandloom/resize_options.h"

namespace bandloom::detail {

struct AxisGeometry {
  int axis = 0;
  int64_t in_size = 0;
  int64_t out_size = 0;  // before the crop
  /// Set where a factor, and not the ratio of the sizes, places the samples.
  std::optional<double> scale;
  std::optional<Interval> box;
  Range crop;
  /// The length of the input that a scale applies to.
  double extent = static_cast<double>(in_size);
};

/// Checks every option. The result is sorted by axis.
std::vector<AxisGeometry> resolve_geometry(const Dims& input_shape, const ResizeOptions& options);

constexpr bool is_nearest(Filter filter) {
  return filter == Filter::nearest || filter == Filter::nearest_exact;
}

}  // namespace bandloom::detail
