#include "cuda/axes.h"

#include <algorithm>
#include <cstdlib>

namespace bandloom::gpu {

std::vector<CarriedAxis> merged(std::vector<CarriedAxis> axes, bool input_leads) {
  std::erase_if(axes, [](const CarriedAxis& axis) { return axis.size == 1; });
  std::ranges::stable_sort(axes, {}, [&](const CarriedAxis& axis) {
    // A broadcast input says nothing about the order.
    return std::abs(input_leads && axis.stride.in != 0 ? axis.stride.in : axis.stride.out);
  });
  std::vector<CarriedAxis> joined;
  for (const CarriedAxis& axis : axes) {
    const auto inner = std::ranges::find_if(joined, [&](const CarriedAxis& other) {
      return axis.stride.in == other.size * other.stride.in &&
             axis.stride.out == other.size * other.stride.out &&
             other.size <= kMaxCount / axis.size;
    });
    if (inner == joined.end()) {
      joined.push_back(axis);
    } else {
      inner->size *= axis.size;
    }
  }
  return joined;
}

Planes planes_of(const std::vector<CarriedAxis>& axes) {
  check_axis_count(axes.size());
  Planes planes;
  for (const CarriedAxis& axis : axes) {
    planes.count =
        checked_count(static_cast<double>(planes.count) * static_cast<double>(axis.size), "planes");
    planes.axes[planes.rank++] = {Divisor(axis.size), axis.stride};
  }
  return planes;
}

int checked_count(double count, std::string_view what) {
  if (count > kMaxCount) {
    fail<UnsupportedError>("the call has ", count, ' ', what, "; on a GPU the limit is ",
                           kMaxCount);
  }
  return static_cast<int>(count);
}

void check_axis_count(size_t count) {
  if (count <= kMaxPlaneAxes) return;
  fail<UnsupportedError>("the arrays have ", count,
                         " axes that do not continue each other in memory; ",
                         "on a GPU the limit is ", kMaxPlaneAxes);
}

}  // namespace bandloom::gpu
