#include "ops/resize/interpolate.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/checks.h"
#include "ops/resize/geometry.h"

namespace bandloom {
namespace {

using detail::fail;
using detail::Shape;

struct Mode {
  std::string_view name;
  Filter filter;
  size_t rank;  // of the input; 0 for any
};

constexpr std::array<Mode, 8> kModes{{
    {"nearest", Filter::nearest, 0},
    {"nearest-exact", Filter::nearest_exact, 0},
    {"linear", Filter::linear, 3},
    {"bilinear", Filter::linear, 4},
    {"trilinear", Filter::linear, 5},
    {"bicubic", Filter::cubic, 0},
    {"lanczos", Filter::lanczos3, 0},
    {"area", Filter::area, 0},
}};

Filter filter_for(std::string_view name, const Shape& input_shape) {
  const auto* mode = std::ranges::find(kModes, name, &Mode::name);
  if (mode == kModes.end()) {
    std::vector<std::string_view> names(kModes.size());
    std::ranges::transform(kModes, names.begin(), &Mode::name);
    fail("mode is '", name, "'; it must be one of ", names);
  }
  if (mode->rank != 0 && mode->rank != input_shape.size()) {
    fail("mode '", name, "' needs a ", mode->rank, "-D input, but the input has shape ",
         input_shape);
  }
  return mode->filter;
}

template <class List, class T>
void spread(const List& values, size_t axes, std::string_view name, std::vector<T>& to) {
  if (values.size() == 1) return to.assign(axes, values[0]);
  to.assign(values.begin(), values.end());
  if (!to.empty() && to.size() != axes) {
    fail(name, " is ", to, ", but the input has ", axes, " spatial dimensions");
  }
}

}  // namespace

ResizeOptions to_resize_options(const Dims& input_shape, const InterpolateOptions& options) {
  ResizeOptions result;
  detail::describe_interpolation(input_shape, options.size, options.scale_factor, options, result);
  return result;
}

void detail::describe_interpolation(const Shape& input_shape, const Shape& size,
                                    const Factors& scale_factor, const InterpolateOptions& options,
                                    ResizeOptions& result) {
  if (input_shape.size() < 3 || input_shape.size() > 5) {
    fail("the input has shape ", input_shape, "; it must be (N, C, ...) with 3 to 5 dimensions");
  }
  if (size.empty() == scale_factor.empty()) {
    fail("give exactly one of size and scale_factor, not ", size.empty() ? "neither" : "both");
  }
  if (options.recompute_scale_factor && !size.empty()) {
    fail("recompute_scale_factor is set, but has no meaning with a size");
  }
  for (const double scale : scale_factor) {
    if (!(scale > 0) || std::isinf(scale)) {
      fail("scale_factor is ", scale, "; it must be a finite number above 0");
    }
  }
  const size_t axes = input_shape.size() - 2;
  spread(size, axes, "size", result.size);
  spread(scale_factor, axes, "scale_factor", result.scale);
  result.filter = filter_for(options.mode, input_shape);
  result.antialias = options.antialias;
  result.convention = Convention::torch;
  result.fused_coordinates = options.fused_coordinates;
  const bool interpolates = !is_nearest(result.filter) && result.filter != Filter::area;
  if (!interpolates && (options.align_corners.has_value() || options.antialias)) {
    fail(options.antialias ? "antialias" : "align_corners", " is set with mode '", options.mode,
         "'; it applies only to linear, bilinear, bicubic, trilinear and lanczos");
  }
  if (options.align_corners.value_or(false)) result.coordinates = Coordinates::align_corners;
  if (options.recompute_scale_factor) {
    const Shape shape = resized_shape(input_shape, result);
    result.size.assign(shape.begin() + 2, shape.end());
    result.scale.clear();
  }
}

}  // namespace bandloom
