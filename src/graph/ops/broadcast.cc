#include "graph/ops/broadcast.h"

#include <utility>

namespace bandloom::graph {

Dims broadcast_shape(const Dims& a, const Dims& b) {
  Dims shape = a.size() >= b.size() ? a : b;
  const Dims& shorter = a.size() >= b.size() ? b : a;
  auto size = shape.end() - std::ssize(shorter);
  for (const int64_t other : shorter) {
    if (*size != other && *size != 1 && other != 1) {
      fail("shapes ", a, " and ", b, " do not broadcast");
    }
    if (*size == 1) *size = other;
    ++size;
  }
  return shape;
}

Layout broadcast_to(const Layout& layout, const Dims& shape) {
  Layout result{layout.dtype, shape, Dims(shape.size())};
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.shape[axis] == 1) continue;
    result.byte_strides[result.rank() - layout.rank() + axis] = layout.byte_strides[axis];
  }
  return result;
}

bool advance(Dims& index, const Dims& shape) {
  for (size_t axis = index.size(); axis-- > 0; index[axis] = 0) {
    if (++index[axis] < shape[axis]) return true;
  }
  return false;
}

void merge_axes(std::span<Layout> layouts) {
  const Dims shape = layouts[0].shape;
  std::vector<Dims> strides(layouts.size(), Dims{0});
  Dims merged{1};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    bool joins = true;
    for (size_t i = 0; i < layouts.size() && merged.back() > 1; ++i) {
      joins = joins && strides[i].back() == shape[axis] * layouts[i].byte_strides[axis];
    }
    if (!joins) merged.push_back(1);
    merged.back() *= shape[axis];
    for (size_t i = 0; i < layouts.size(); ++i) {
      strides[i].resize(merged.size());
      strides[i].back() = layouts[i].byte_strides[axis];
    }
  }
  for (size_t i = 0; i < layouts.size(); ++i) {
    layouts[i] = {layouts[i].dtype, merged, std::move(strides[i])};
  }
}

ConstView along_axis(ConstView vector, int axis, int rank) {
  Dims shape(rank - axis, 1);
  shape[0] = vector.layout.element_count();
  vector.layout = Layout::contiguous(vector.layout.dtype, std::move(shape));
  return vector;
}

}  // namespace bandloom::graph
