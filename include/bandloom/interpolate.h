// torch's `interpolate`, for tensors of shape (N, C, ...) with one to three spatial axes.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "bandloom/resize_options.h"
#include "bandloom/tensor.h"

#pragma GCC visibility push(default)
namespace bandloom {

/// torch's arguments. One `size` or `scale_factor` serves all spatial axes.
struct InterpolateOptions {
  Dims size = {};
  std::vector<double> scale_factor = {};
  /// "nearest", "nearest-exact", "linear", "bilinear", "bicubic", "trilinear", "lanczos" or "area".
  std::string_view mode = "nearest";
  std::optional<bool> align_corners = {};
  bool recompute_scale_factor = false;
  bool antialias = false;
  /// As in `ResizeOptions`.
  bool fused_coordinates = true;
};

/// The same resize as options for `resize_shape`, `ResizePlan` and `resize_backward`.
ResizeOptions to_resize_options(const Dims& input_shape, const InterpolateOptions& options);

void interpolate(const ConstView& input, const View& output, const InterpolateOptions& options);

/// Resizes a 4-D NCHW tensor to the height and width of `output`.
void resize_bilinear(const ConstView& input, const View& output, bool align_corners = false);

}  // namespace bandloom
#pragma GCC visibility pop
