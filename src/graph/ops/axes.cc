#include "graph/ops/axes.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "graph/graph.h"

namespace bandloom::graph {

int checked_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) fail("axis ", axis, " is out of range for ", rank, " axes");
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Dims checked_axes(Dims axes, int rank) {
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    *axis = checked_axis(*axis, rank);
    if (std::find(axes.begin(), axis, *axis) != axis) fail("axis ", *axis, " is named twice");
  }
  return axes;
}

Dims all_axes(int rank) {
  Dims axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

int64_t product(const Dims& shape, int begin, int end) {
  return std::accumulate(shape.begin() + begin, shape.begin() + end, int64_t{1}, std::multiplies());
}

}  // namespace bandloom::graph
