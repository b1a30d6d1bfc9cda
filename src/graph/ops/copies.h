// The settings of the operators that move elements, checked and with an entry for every axis.
#pragma once

#include <optional>

#include "bandloom/conv.h"
#include "graph/ops/operator.h"

namespace bandloom::graph {

struct Slicing {
  Dims start;
  Dims step;
  Dims size;
};
Slicing slicing_of(const Call& call);

struct Padding {
  Dims before;
  Dims after;
  /// `zeros` stands for any constant.
  PaddingMode mode = PaddingMode::zeros;
};
Padding padding_of(const Call& call);

/// Whether the node's result has the bytes of its first input.
inline bool only_reshapes(const Node& node) {
  return node.is("Reshape") || node.is("Flatten") || node.is("Squeeze") || node.is("Unsqueeze") ||
         node.is("Identity");
}

/// Of a Transpose.
Dims order_of(const Call& call);
inline Dims to_channels_first() {
  return {0, 3, 1, 2};
}
inline Dims to_channels_last() {
  return {0, 2, 3, 1};
}

/// Of DepthToSpace, and of SpaceToDepth, which our passes give a `mode` too.
ShuffleOptions shuffle_of(const Node& node);

}  // namespace bandloom::graph
