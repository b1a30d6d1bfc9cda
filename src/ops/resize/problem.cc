#include "ops/resize/problem.h"

#include <algorithm>

#include "core/checks.h"
#include "core/dtypes.h"
#include "ops/resize/conventions.h"

namespace bandloom::detail {
namespace {

void check_channel_options(const Dims& shape, const std::vector<AxisGeometry>& axes,
                           const ResizeOptions& options, Direction direction) {
  const bool affine = !options.gain.empty() || !options.offset.empty();
  if (direction == Direction::backward && (options.alpha || options.linear_light || affine)) {
    fail("the gradient takes no alpha, linear_light, gain or offset");
  }
  int64_t channels = 1;
  if (options.channel_axis) {
    const int64_t rank = std::ssize(shape);
    const int64_t axis = *options.channel_axis + (*options.channel_axis < 0 ? rank : 0);
    if (axis < 0 || axis >= rank ||
        std::ranges::find(axes, axis, &AxisGeometry::axis) != axes.end()) {
      fail("channel_axis is ", *options.channel_axis, "; it must be an axis of ", shape,
           " that is not resized");
    }
    channels = shape[axis];
  }
  if (options.alpha && channels != 2 && channels != 4) {
    fail("alpha needs 2 or 4 channels along channel_axis, but there are ", channels);
  }
  for (const auto* values : {&options.gain, &options.offset}) {
    if (values->size() > 1 && std::ssize(*values) != channels) {
      fail(values == &options.gain ? "gain" : "offset", " has ", values->size(),
           " entries, but there are ", channels, " channels along channel_axis");
    }
  }
}

void check_resized_type(DType dtype, bool only_picks, const char* name) {
  if (only_picks || is_resizable(dtype)) return;
  fail<TypeError>(name, " has type ", dtype,
                  "; it must be float32, float16, bfloat16, float64, uint8 or uint16, unless the "
                  "filter is a nearest one and the type stays");
}

}  // namespace

ResizeProblem::ResizeProblem(const ResizeArguments& arguments)
    : input(arguments.input),
      output(arguments.output),
      options(arguments.options),
      direction(arguments.direction) {
  options.max_workers = 0;
  const bool forward = direction == Direction::forward;
  const InlineLayout& original = forward ? input : output;
  const InlineLayout& result = forward ? output : input;
  check_resized_type(input.dtype, only_picks(), "the input");
  check_resized_type(output.dtype, only_picks(), "out");
  check_layout(original, forward ? "the input" : "out");
  axes = resolve_geometry(original.shape, options);
  Shape result_shape = original.shape;
  for (const AxisGeometry& axis : axes) result_shape[axis.axis] = axis.crop.size();
  check_matches(result, result.dtype, result_shape, forward ? "out" : "the gradient");
  check_channel_options(original.shape, axes, options, direction);
}

bool ResizeProblem::operator==(const ResizeProblem& other) const {
  return fields_of(*this) == fields_of(other);
}

bool ResizeProblem::only_picks() const {
  return direction == Direction::forward && is_nearest(options.filter) &&
         input.dtype == output.dtype && options.gain.empty() && options.offset.empty();
}

Band ResizeProblem::band_of(const AxisGeometry& axis) const {
  Band band = band_for(axis, axes, options, input.dtype);
  if (direction == Direction::backward) band = transpose(band);
  return band;
}

}  // namespace bandloom::detail
