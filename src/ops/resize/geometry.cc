#include "ops/resize/geometry.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "bandloom/resize.h"
#include "core/checks.h"

namespace bandloom {
namespace detail {
namespace {

// Far beyond any memory, and small enough that coordinates are exact in f64.
constexpr double kMaxSide = 0x1p48;

void check_convention(const ResizeOptions& options) {
  const auto allow = [&](const char* peer, std::initializer_list<Filter> filters) {
    if (std::ranges::find(filters, options.filter) == filters.end()) {
      fail("filter is '", name_of(options.filter), "', which ", peer, " does not have");
    }
    const bool corners = options.convention == Convention::torch &&
                         options.coordinates == Coordinates::align_corners;
    if ((options.coordinates && !corners) || options.nearest_mode ||
        options.edge != Edge::exclude) {
      fail(peer, "'s convention fixes coordinates, nearest_mode and edge; leave them out");
    }
    if (!options.box.empty() && options.convention != Convention::pillow) {
      fail(peer, "'s convention has no box");
    }
  };
  if (options.version && options.convention != Convention::pillow &&
      options.convention != Convention::opencv) {
    fail("version applies only to Pillow's and OpenCV's conventions");
  }
  if (options.short_weights && options.convention != Convention::pillow)
    fail("short_weights applies only to Pillow's convention");
  using enum Filter;
  if (options.convention == Convention::torch && options.filter == lanczos3 &&
      (!options.antialias || options.coordinates)) {
    fail("torch's lanczos needs antialias, and takes no align_corners");
  }
  switch (options.convention) {
    case Convention::torch:
      allow("torch", {nearest, nearest_exact, linear, cubic, lanczos3, area});
      break;
    case Convention::pillow:
      allow("Pillow",
            {nearest, nearest_exact, box, linear, hamming, cubic, lanczos3, mks2013, mks2021});
      break;
    case Convention::opencv:
      allow("OpenCV", {nearest, nearest_exact, linear, cubic, area, lanczos4});
      break;
    case Convention::exact:
      break;
  }
}

void check_values(const ResizeOptions& options) {
  if (options.size.empty() == options.scale.empty()) {
    fail("give exactly one of size and scale, not ", options.size.empty() ? "neither" : "both");
  }
  if (std::ranges::any_of(options.size, [](int64_t size) { return size < 1; })) {
    fail("size is ", options.size, "; each entry must be at least 1");
  }
  for (const double scale : options.scale) {
    if (!(scale > 0) || std::isinf(scale)) {
      fail("scale is ", scale, "; it must be a finite number above 0");
    }
  }
  if (!(options.sigma > 0) || std::isinf(options.sigma)) {
    fail("sigma is ", options.sigma, "; it must be a finite number above 0");
  }
  if (!std::isfinite(options.cubic_a)) fail("cubic_a is ", options.cubic_a, "; it must be finite");
  if (options.aspect != Aspect::stretch && options.size.empty()) {
    fail("aspect applies to a size, but a scale was given");
  }
  check_max_workers(options.max_workers);
  check_convention(options);
}

int resolve_axis(const ResizeOptions& options, int64_t count, int64_t index, int64_t rank) {
  const int64_t axis = options.axes.empty() ? index - count : options.axes[index];
  if (axis < -rank || axis >= rank) {
    fail("axes is ", options.axes, ", but the input has ", rank, " dimensions");
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Interval checked_box(Interval box, int64_t size, const ResizeOptions& options) {
  // ONNX lets this one mode flip the box and leave the input.
  const bool free = options.coordinates == Coordinates::tf_crop_and_resize;
  // The chroma of a video may lie so.
  const double overhang =
      options.edge == Edge::clamp && options.convention == Convention::exact ? 1 : 0;
  const bool valid = free ? std::abs(box.begin) < kMaxSide && std::abs(box.end) < kMaxSide
                          : -overhang <= box.begin && box.begin <= box.end &&
                                box.end <= static_cast<double>(size) + overhang;
  if (!valid) {
    fail("box is ", box.begin, " to ", box.end, " on an axis of ", size,
         " pixels; it must run forwards and lie inside");
  }
  return box;
}

void set_size(AxisGeometry& axis, double size) {
  if (!(size <= kMaxSide)) {
    fail<TooLargeError>("an output of size ", size, " on axis ", axis.axis,
                        " is too large to allocate");
  }
  axis.out_size = static_cast<int64_t>(size);
}

void apply_scale(AxisGeometry& axis, double scale, Convention convention) {
  const double size = axis.extent * scale;
  set_size(axis, convention == Convention::opencv ? std::nearbyint(size) : std::floor(size));
  if (axis.out_size < 1) {
    fail("scale is ", scale, ", which leaves nothing of the ", axis.in_size, " pixels on axis ",
         axis.axis);
  }
  axis.scale = scale;
}

void keep_aspect(Geometry& axes, Aspect aspect) {
  const auto ratio = [](const AxisGeometry& axis) {
    return static_cast<double>(axis.out_size) / axis.extent;
  };
  const auto [least, most] = std::ranges::minmax_element(axes, {}, ratio);
  if (std::ranges::any_of(axes, [](const AxisGeometry& axis) { return axis.extent == 0; })) {
    fail("box is empty, so it has no aspect to keep");
  }
  const double scale = ratio(aspect == Aspect::not_larger ? *least : *most);
  for (AxisGeometry& axis : axes) {
    if (ratio(axis) == scale) continue;
    set_size(axis, std::max(1.0, std::floor(scale * axis.extent + 0.5)));
    axis.scale = scale;
  }
}

}  // namespace

Geometry resolve_geometry(const Shape& input_shape, const ResizeOptions& options) {
  check_values(options);
  const int64_t rank = std::ssize(input_shape);
  const int64_t given = std::ssize(options.size) + std::ssize(options.scale);
  const int64_t count = options.axes.empty() ? given : std::ssize(options.axes);
  const char* const name = options.size.empty() ? "scale" : "size";
  if (given != count && options.scale.size() != 1) {
    fail(name, " has ", given, " entries, but axes ", options.axes, " has ", count);
  }
  if (count > rank) fail(name, " is for ", count, " axes, but the input has shape ", input_shape);
  if (!options.box.empty() && std::ssize(options.box) != count) {
    fail("box has ", options.box.size(), " intervals, but ", count, " axes are resized");
  }

  Geometry axes(count);
  for (int64_t i = 0; i < count; ++i) {
    AxisGeometry& axis = axes[i];
    axis.axis = resolve_axis(options, count, i, rank);
    axis.in_size = input_shape[axis.axis];
    if (axis.in_size < 1) {
      fail("the input has shape ", input_shape, "; resized axis ", axis.axis, " must not be empty");
    }
    if (!options.box.empty()) axis.box = checked_box(options.box[i], axis.in_size, options);
    // ONNX's runtime and reference leave the box of that mode out of every scale.
    const bool of_box = axis.box && options.coordinates != Coordinates::tf_crop_and_resize;
    axis.extent = of_box ? axis.box->end - axis.box->begin : static_cast<double>(axis.in_size);
    if (options.size.empty()) {
      apply_scale(axis, options.scale[given == 1 ? 0 : i], options.convention);
    } else {
      set_size(axis, static_cast<double>(options.size[i]));
    }
  }
  if (options.aspect != Aspect::stretch) keep_aspect(axes, options.aspect);

  if (!options.crop.empty()) {
    Shape sizes;
    for (const AxisGeometry& axis : axes) sizes.push_back(axis.out_size);
    check_region(options.crop, sizes);
  }
  for (int64_t i = 0; i < count; ++i) {
    axes[i].crop = options.crop.empty() ? Range{0, axes[i].out_size} : options.crop[i];
    if (axes[i].crop.size() == 0) fail("crop is ", options.crop, "; it must not be empty");
  }
  std::ranges::sort(axes, {}, &AxisGeometry::axis);
  if (std::ranges::adjacent_find(axes, {}, &AxisGeometry::axis) != axes.end()) {
    fail("axes is ", options.axes, "; no axis may appear twice");
  }
  return axes;
}

Shape resized_shape(const Shape& input_shape, const ResizeOptions& options) {
  Shape shape = input_shape;
  for (const AxisGeometry& axis : resolve_geometry(input_shape, options)) {
    shape[axis.axis] = axis.crop.size();
  }
  return shape;
}

}  // namespace detail

Dims resize_shape(const Dims& input_shape, const ResizeOptions& options) {
  return detail::resized_shape(input_shape, options);
}

}  // namespace bandloom
