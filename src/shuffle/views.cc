#include "shuffle/views.h"

#include <cstring>
#include <utility>
#include <vector>

#include "shuffle/permutation.h"

namespace bandloom::detail {

void copy_view(const ConstView& from, const View& to, Executor& executor) {
  if (to.layout.element_count() == 0) return;
  if (is_contiguous(from.layout) && is_contiguous(to.layout)) {
    std::memcpy(to.data, from.data, to.layout.byte_count());
    return;
  }
  std::vector<Loop> loops;
  loops.reserve(to.layout.rank());
  for (int axis = 0; axis < to.layout.rank(); ++axis) {
    loops.push_back(
        {to.layout.shape[axis], from.layout.byte_strides[axis], to.layout.byte_strides[axis]});
  }
  Permutation(std::move(loops), size_of(to.layout.dtype), 0)
      .run(static_cast<const std::byte*>(from.data), static_cast<std::byte*>(to.data), executor);
}

bool is_contiguous(const Layout& layout) {
  int64_t stride = size_of(layout.dtype);
  for (int axis = layout.rank() - 1; axis >= 0; stride *= layout.shape[axis--]) {
    if (layout.shape[axis] > 1 && layout.byte_strides[axis] != stride) return false;
  }
  return true;
}

Layout permuted(const Layout& layout, const Dims& order) {
  Layout result{layout.dtype, {}, {}};
  for (const int64_t axis : order) {
    result.shape.push_back(layout.shape[axis]);
    result.byte_strides.push_back(layout.byte_strides[axis]);
  }
  return result;
}

}  // namespace bandloom::detail
