// A convolution or a matmul with a constant weight, and the neighbours that it has taken over.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "bandloom/conv.h"
#include "graph/ops/quantization.h"
#include "graph/ops/window.h"

namespace bandloom::graph {

/// `quantise(shuffle(activation(sum · gain + bias)) + residual)`. The node's inputs are x, and the
/// residual if there is one. Vectors have an entry for each output channel of the weight, or none.
struct Fused {
  int weight = kAbsent;
  int64_t channels = 0;
  /// For ConvTranspose, and for a matrix that is (N, K).
  bool transposed = false;
  std::vector<float> gain = {};
  std::vector<float> bias = {};
  Activation activation = {};
  /// The operators that it stands for.
  std::string label = {};

  std::array<WindowAxis, 2> window{};
  int64_t groups = 1;
  PaddingMode padding_mode = PaddingMode::zeros;
  ShuffleOptions shuffle = {.factor = 1};
  /// With the first, x and the weight are multiplied as integers.
  std::optional<Grid> in_grid = {};
  std::optional<Grid> out_grid = {};

  bool is_sparse = false;
};

inline bool is_fused_conv(const Node& node) {
  return node.fused && node.op.starts_with("Conv");
}

/// Whether a tensor is a batch of pictures whose rows can be streamed.
inline bool is_picture(const Layout& layout) {
  constexpr int64_t kMaxSide = 1 << 20;
  return layout.rank() == 4 && layout.element_count() > 0 && layout.shape[1] <= kMaxSide &&
         layout.shape[2] <= kMaxSide && layout.shape[3] <= kMaxSide;
}

}  // namespace bandloom::graph
