// NumPy's broadcasting, and a walk over several strided tensors at once.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "graph/graph.h"

namespace bandloom::graph {

/// Throws Error if they do not broadcast.
Dims broadcast_shape(const Dims& a, const Dims& b);
/// With a stride of 0 wherever it repeats. `shape` is one that it broadcasts to.
Layout broadcast_to(const Layout& layout, const Dims& shape);

/// Counts through a shape, the last axis fastest. Returns false when it is back at zeros.
bool advance(Dims& index, const Dims& shape);

/// Fuses the axes that all layouts step through evenly. They have one shape, and keep an axis.
void merge_axes(std::span<Layout> layouts);

inline constexpr int64_t kMaxRun = 256;

/// Calls `visit(offsets, strides, count)` for runs of up to `kMaxRun` elements, in row-major order.
/// Offsets and strides are in bytes, one for each layout.
template <size_t kCount, class Visit>
void for_each_run(std::array<Layout, kCount> layouts, const Visit& visit) {
  if (layouts[0].element_count() == 0) return;
  merge_axes(layouts);
  Dims outer = layouts[0].shape;
  const int64_t length = outer.back();
  outer.pop_back();
  std::array<int64_t, kCount> strides;
  for (size_t i = 0; i < kCount; ++i) strides[i] = layouts[i].byte_strides.back();
  Dims index(outer.size());
  do {
    for (int64_t first = 0; first < length; first += kMaxRun) {
      std::array<int64_t, kCount> offsets;
      for (size_t i = 0; i < kCount; ++i) {
        offsets[i] = first * strides[i];
        for (size_t axis = 0; axis < index.size(); ++axis) {
          offsets[i] += index[axis] * layouts[i].byte_strides[axis];
        }
      }
      visit(offsets, strides, std::min(kMaxRun, length - first));
    }
  } while (advance(index, outer));
}

/// Stores `apply(a, b, c)` of three views that broadcast to the contiguous `out`.
template <class Number, class Apply>
void map_elements(const std::array<ConstView, 3>& in, const View& out, const Apply& apply) {
  const Dims& shape = out.layout.shape;
  for_each_run<4>({broadcast_to(in[0].layout, shape), broadcast_to(in[1].layout, shape),
                   broadcast_to(in[2].layout, shape), out.layout},
                  [&](const auto& offsets, const auto& strides, int64_t count) {
                    std::array<std::array<Number, kMaxRun>, 3> runs;
                    for (size_t i = 0; i < 3; ++i) {
                      load_run(in[i].layout.dtype,
                               static_cast<const std::byte*>(in[i].data) + offsets[i], strides[i],
                               count, runs[i].data());
                    }
                    for (int64_t i = 0; i < count; ++i)
                      runs[0][i] = apply(runs[0][i], runs[1][i], runs[2][i]);
                    store_run(out.layout.dtype, runs[0].data(), count,
                              static_cast<std::byte*>(out.data) + offsets[3]);
                  });
}

/// A scalar for `map_elements`. It refers to `value`.
inline ConstView scalar_view(const double& value) {
  return {&value, {DType::f64, {}, {}}};
}
inline constexpr double kZero = 0;

/// A vector as a view that broadcasts along `axis` of a tensor of `rank`.
ConstView along_axis(ConstView vector, int axis, int rank);

}  // namespace bandloom::graph
