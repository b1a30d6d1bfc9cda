#include "bandloom/interpolate.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "bandloom/resize.h"
#include "core/checks.h"
#include "ops/resize/geometry.h"

namespace bandloom {
namespace {

using detail::fail;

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

Filter filter_for(std::string_view name, const Dims& input_shape) {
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

template <class T>
std::vector<T> per_axis(const std::vector<T>& values, size_t axes, std::string_view name) {
  if (values.size() == 1) return std::vector<T>(axes, values[0]);
  if (!values.empty() && values.size() != axes) {
    fail(name, " is ", values, ", but the input has ", axes, " spatial dimensions");
  }
  return values;
}

}  // namespace

ResizeOptions to_resize_options(const Dims& input_shape, const InterpolateOptions& options) {
  if (input_shape.size() < 3 || input_shape.size() > 5) {
    fail("the input has shape ", input_shape, "; it must be (N, C, ...) with 3 to 5 dimensions");
  }
  if (options.size.empty() == options.scale_factor.empty()) {
    fail("give exactly one of size and scale_factor, not ",
         options.size.empty() ? "neither" : "both");
  }
  if (options.recompute_scale_factor && !options.size.empty()) {
    fail("recompute_scale_factor is set, but has no meaning with a size");
  }
  for (const double scale : options.scale_factor) {
    if (!(scale > 0) || std::isinf(scale)) {
      fail("scale_factor is ", scale, "; it must be a finite number above 0");
    }
  }
  const size_t axes = input_shape.size() - 2;
  ResizeOptions result{.size = per_axis(options.size, axes, "size"),
                       .scale = per_axis(options.scale_factor, axes, "scale_factor"),
                       .filter = filter_for(options.mode, input_shape),
                       .antialias = options.antialias,
                       .convention = Convention::torch,
                       .fuses_coordinates = options.fuses_coordinates};
  const bool interpolates = !detail::is_nearest(result.filter) && result.filter != Filter::area;
  if (!interpolates && (options.align_corners.has_value() || options.antialias)) {
    fail(options.antialias ? "antialias" : "align_corners", " is set with mode '", options.mode,
         "'; it applies only to linear, bilinear, bicubic, trilinear and lanczos");
  }
  if (options.align_corners.value_or(false)) result.coordinates = Coordinates::align_corners;
  if (options.recompute_scale_factor) {
    const Dims shape = resize_shape(input_shape, result);
    result.size.assign(shape.begin() + 2, shape.end());
    result.scale.clear();
  }
  return result;
}

}  // namespace bandloom
