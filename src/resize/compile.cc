// From options to a program: checks, bands, and the planner's stages.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/arithmetic.h"
#include "core/checks.h"
#include "core/streaming.h"
#include "resize/conventions.h"
#include "resize/program.h"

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

// The kernels that pick move bits, so they serve every type of the same size.
DType kernels_type(const Layout& layout, bool only_picks, const char* name) {
  if (layout.dtype <= DType::u16) return layout.dtype;
  if (!only_picks) {
    fail<TypeError>(name, " has type ", layout.dtype,
                    "; it must be float32, float16, bfloat16, float64, uint8 or uint16, unless the "
                    "filter is a nearest one and the type stays");
  }
  const int64_t size = size_of(layout.dtype);
  return size == 1 ? DType::u8 : size == 2 ? DType::u16 : size == 4 ? DType::f32 : DType::f64;
}

Region whole(const Dims& shape) {
  Region region;
  for (const int64_t size : shape) region.push_back({0, size});
  return region;
}

}  // namespace

bool suits_streaming(const ResizeProgram& program, int64_t input_bytes, int64_t output_bytes) {
  // The line that two rows share is stored the usual way, and then waits for memory.
  constexpr int64_t kLeastRaggedRow = 6 << 10;
  const int64_t row = program.x.out_size * program.channel.in_size * size_of(program.output.dtype);
  return should_stream(input_bytes, output_bytes) &&
         (row % kCacheLine == 0 || row >= kLeastRaggedRow);
}

std::shared_ptr<const ResizeProgram> compile(const Layout& input, const Layout& output,
                                             const ResizeOptions& options, Direction direction) {
  const bool forward = direction == Direction::forward;
  const Layout& original = forward ? input : output;
  const Layout& result = forward ? output : input;
  const bool only_picks = forward && is_nearest(options.filter) && input.dtype == output.dtype &&
                          options.gain.empty() && options.offset.empty();
  const std::array types{kernels_type(input, only_picks, "the input"),
                         kernels_type(output, only_picks, "out")};
  check_layout(original, forward ? "the input" : "out");
  const std::vector<AxisGeometry> geometry = resolve_geometry(original.shape, options);
  Dims result_shape = original.shape;
  for (const AxisGeometry& axis : geometry) result_shape[axis.axis] = axis.crop.size();
  check_matches(result, result.dtype, result_shape, forward ? "out" : "the gradient");
  check_channel_options(original.shape, geometry, options, direction);

  auto program = std::make_shared<ResizeProgram>();
  program->input = input;
  program->output = output;
  program->given_input = std::exchange(program->input.dtype, types[0]);
  program->given_output = std::exchange(program->output.dtype, types[1]);
  program->whole_input = whole(input.shape);
  program->whole_output = whole(output.shape);
  program->isa = active_isa();
  if (output.element_count() == 0) return program;

  std::vector<Axis> resized;
  Dims taps;
  for (const AxisGeometry& axis : geometry) {
    Band band = band_for(axis, geometry, options, input.dtype);
    if (!forward) band = transpose(band);
    taps.push_back(band.max_taps);
    resized.push_back({.index = axis.axis,
                       .in_size = band.in_size,
                       .out_size = band.out_size(),
                       .geometry = axis});
    if (!band.is_identity()) resized.back().band = std::move(band);
  }
  const Choices choices = Choices::of("resize on ", name_of(program->isa), ": ", input, " to ",
                                      output, ", taps ", taps);
  const Choices schedule = choices.on_threads(options.max_workers);
  assign_roles(*program, std::move(resized), options, direction, choices);
  program->streams = schedule.flag(
      "streaming stores", suits_streaming(*program, input.byte_count(), output.byte_count()));
  choose_steps(*program, options, direction, choices);
  choose_tiles(*program, options.max_workers, schedule);
  return program;
}

}  // namespace bandloom::detail
