#pragma once

#include <cstdint>

#include "bandloom/tensor.h"

namespace bandloom::graph {

/// A negative axis counts from the end. These throw Error if one is out of range, or repeats.
int checked_axis(int64_t axis, int rank);
Dims checked_axes(Dims axes, int rank);
Dims all_axes(int rank);
/// Of the sizes in [begin, end).
int64_t product(const Dims& shape, int begin, int end);

}  // namespace bandloom::graph
