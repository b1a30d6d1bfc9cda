// What a pixel shuffle means: a copy whose loops have other strides on each side.
#pragma once

#include <cstdint>
#include <tuple>
#include <vector>

#include "bandloom/pixel_shuffle.h"
#include "core/views.h"

namespace bandloom::detail {

/// One loop of a copy; strides are in bytes.
struct Loop {
  int64_t size = 1;
  int64_t in_stride = 0;
  int64_t out_stride = 0;
};

enum class Shuffling : uint8_t { to_pixels, to_channels };

/// Throws Error if the factor does not divide the channels, or the height and width.
Shape shuffled_shape(const Shape& input, const ShuffleOptions& options, Shuffling direction);

struct ShuffleProblem {
  InlineLayout input;
  InlineLayout output;
  Shuffling direction;
  int64_t factor;
  ShuffleOrder order;
  int channel_axis = 0;  ///< from the first

  /// Throws Error for bad arguments.
  ShuffleProblem(InlineLayout from, InlineLayout to, const ShuffleOptions& options, Shuffling way);
  bool operator==(const ShuffleProblem&) const = default;

  std::vector<Loop> loops() const;
};

inline auto fields_of(const ShuffleProblem& problem) {
  return std::tie(problem.input, problem.output, problem.direction, problem.factor, problem.order,
                  problem.channel_axis);
}

}  // namespace bandloom::detail
