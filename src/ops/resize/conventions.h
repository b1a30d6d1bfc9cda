// One band per convention. Each covers the outputs in `axis.crop`.
#pragma once

#include "ops/resize/band.h"
#include "ops/resize/geometry.h"

namespace bandloom::detail {

Band exact_band(const AxisGeometry& axis, const ResizeOptions& options);

/// torch places samples in f32, unless the data is f64.
Band torch_band(const AxisGeometry& axis, const ResizeOptions& options,
                const std::vector<AxisGeometry>& all_axes, DType dtype);

Band pillow_band(const AxisGeometry& axis, const ResizeOptions& options);
bool pillow_goes_width_first(const AxisGeometry& height, const AxisGeometry& width,
                             std::optional<PeerVersion> version);
/// Pillow and OpenCV 5 find each centre by adding the step to the last, so the error accumulates.
Band walking_nearest_band(const AxisGeometry& axis, double origin, double step);

/// `all_axes` matters because OpenCV copies a picture whose size stays.
Band opencv_band(const AxisGeometry& axis, const ResizeOptions& options,
                 const std::vector<AxisGeometry>& all_axes);

/// The band of `options.convention`, for data of type `dtype`.
inline Band band_for(const AxisGeometry& axis, const std::vector<AxisGeometry>& axes,
                     const ResizeOptions& options, DType dtype) {
  switch (options.convention) {
    case Convention::torch:
      return torch_band(axis, options, axes, dtype);
    case Convention::pillow:
      return pillow_band(axis, options);
    case Convention::opencv:
      return opencv_band(axis, options, axes);
    default:
      return exact_band(axis, options);
  }
}

/// The band whose output `i` copies input `index_of(i)`, clamped to the input.
template <class IndexOf>
Band pick_band(const AxisGeometry& axis, IndexOf index_of) {
  BandBuilder builder(axis.in_size, Edge::clamp, axis.crop.size(), 1);
  for (int64_t i = axis.crop.begin; i < axis.crop.end; ++i) {
    builder.add_pick(static_cast<int64_t>(index_of(i)));
  }
  return std::move(builder).finish();
}

}  // namespace bandloom::detail
