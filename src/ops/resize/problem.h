// What a resize or its gradient means: a band for each resized axis.
#pragma once

#include <cstdint>
#include <tuple>
#include <vector>

#include "core/views.h"
#include "ops/resize/band.h"
#include "ops/resize/geometry.h"

namespace bandloom::detail {

enum class Direction : uint8_t { forward, backward };

/// Unchecked. They have the fields of the problem that they describe, so a cache can be asked for
/// that without a copy of the options.
struct ResizeArguments {
  const InlineLayout& input;
  const InlineLayout& output;
  const ResizeOptions& options;
  Direction direction;
};

struct ResizeProblem {
  InlineLayout input;
  InlineLayout output;
  ResizeOptions options;  ///< with `max_workers` at 0
  Direction direction;
  std::vector<AxisGeometry> axes;  ///< sorted

  /// Throws Error for bad arguments.
  explicit ResizeProblem(const ResizeArguments& arguments);
  bool operator==(const ResizeProblem& other) const;

  /// Each output is a copy of an input, so the type may be any.
  bool only_picks() const;
  /// From the input to the output, whichever the direction.
  Band band_of(const AxisGeometry& axis) const;
};

inline auto fields_of(const ResizeArguments& arguments) {
  // This names them all, so that a new option cannot be forgotten.
  const auto& [size, scale, axes, filter, antialias, cubic_a, sigma, coordinates, nearest_mode,
               edge, fill, aspect, box, crop, convention, channel_axis, alpha, linear_light, gain,
               offset, fixed_point, max_workers, version, fused_coordinates, short_weights] =
      arguments.options;
  return std::tuple_cat(
      std::make_tuple(arguments.direction),
      std::tie(arguments.input, arguments.output, size, scale, axes, filter, antialias, cubic_a,
               sigma, coordinates, nearest_mode, edge, fill, aspect, box, crop, convention,
               channel_axis, alpha, linear_light, gain, offset, fixed_point, version,
               fused_coordinates, short_weights));
}

inline auto fields_of(const ResizeProblem& problem) {
  return fields_of(
      ResizeArguments{problem.input, problem.output, problem.options, problem.direction});
}

}  // namespace bandloom::detail
