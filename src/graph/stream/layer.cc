#include "graph/stream/layer.h"

#include "cpu/matmul/kernels.h"

namespace bandloom::graph {

Plane Plane::of(Isa isa, HeightWidth size, int64_t channels, DType dtype) {
  constexpr int64_t kFewChannels = 4;
  const int64_t lanes = detail::tile_kernels(isa, detail::Dot::f32).lanes;
  const int64_t elements = channels <= kFewChannels ? channels : detail::round_up(channels, lanes);
  return {size, channels, dtype, elements * size_of(dtype)};
}

detail::SlidingWindow Plane::edges(int axis) const {
  return {.taps = {},
          .size = size[axis],
          .padded = {-kMaxElements, kMaxElements},
          .mode = margin.value_or(Margin{}).mode};
}

}  // namespace bandloom::graph
