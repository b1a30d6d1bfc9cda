#include "stand_ins.h"

#include <random>

#include "core/memory_limit.h"
#include "graph/graph.h"

namespace bandloom::cli {

Layout stand_in_layout(const Port& port, std::optional<Size> size) {
  if (!port.shape) throw Error("input " + detail::shown(port.name) + " has no declared shape");
  Dims shape = *port.shape;
  if (size && port.channel_axis) {
    const auto [height, width] = *size;
    const int rows = port.channel_axis == 1 ? 2 : 1;
    shape[rows] = height;
    shape[rows + 1] = width;
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == kAnySize) shape[axis] = axis == 0 ? 1 : kStandInSize.width;
  }
  return graph::checked_layout(port.dtype, shape);
}

graph::ConstantPtr random_tensor(const Layout& layout, double most) {
  check_fits_in_memory(16.0 * static_cast<double>(layout.element_count()), "the input");
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): timings should repeat.
  std::vector<double> values(layout.element_count());
  for (double& value : values) value = std::uniform_real_distribution<>(0, most)(random);
  return graph::make_constant(layout.dtype, layout.shape, values);
}

}  // namespace bandloom::cli
