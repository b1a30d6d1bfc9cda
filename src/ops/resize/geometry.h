// From options to the sizes and scale of each resized axis.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "bandloom/resize_options.h"
#include "core/views.h"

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

using Geometry = InlineVector<AxisGeometry, 4>;

/// Checks every option. The result is sorted by axis.
Geometry resolve_geometry(const Shape& input_shape, const ResizeOptions& options);
Shape resized_shape(const Shape& input_shape, const ResizeOptions& options);

constexpr bool is_nearest(Filter filter) {
  return filter == Filter::nearest || filter == Filter::nearest_exact;
}

}  // namespace bandloom::detail
