// The continuous filters that bands sample.
#pragma once

#include <vector>

#include "bandloom/resize_options.h"

namespace bandloom::detail {

struct FilterShape {
  Filter filter = Filter::linear;
  double cubic_a = -0.5;
  double sigma = 0.5;

  /// The filter is zero further than this from its centre.
  double radius() const;
  /// The weight of a tap at signed distance `x`; exactly 0 at a sinc's zero crossings.
  double operator()(double x) const;
};

/// Scales the weights to a sum of 1, unless their sum is 0.
void normalise(std::vector<double>& weights);

}  // namespace bandloom::detail
