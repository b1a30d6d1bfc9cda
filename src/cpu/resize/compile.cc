// From a problem to a program: the planner's stages.
#include <utility>

#include "core/arithmetic.h"
#include "core/workspace.h"
#include "cpu/resize/program.h"
#include "cpu/streaming.h"

namespace bandloom::detail {
namespace {

// The kernels that pick move bits, so they serve every type of the same size.
Layout as_kernels_see(Layout layout) {
  if (is_resizable(layout.dtype)) return layout;
  const int64_t size = size_of(layout.dtype);
  layout.dtype = size == 1   ? DType::u8
                 : size == 2 ? DType::u16
                 : size == 4 ? DType::f32
                             : DType::f64;
  return layout;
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

std::shared_ptr<const ResizeProgram> compile(const ResizeArguments& arguments,
                                             const Machine& machine) {
  auto program = std::make_shared<ResizeProgram>(ResizeProblem(arguments), machine);
  const auto& [input, output, options, direction, geometry] = program->problem;
  program->input = as_kernels_see(input);
  program->output = as_kernels_see(output);
  program->whole_input = whole(input.shape);
  program->whole_output = whole(output.shape);
  program->isa = machine.isa;
  if (output.element_count() == 0) return program;

  std::vector<Axis> resized;
  Dims taps;
  for (const AxisGeometry& axis : geometry) {
    Band band = program->problem.band_of(axis);
    taps.push_back(band.max_taps);
    resized.push_back({.index = axis.axis,
                       .in_size = band.in_size,
                       .out_size = band.out_size(),
                       .geometry = axis});
    if (!band.is_identity()) resized.back().band = std::move(band);
  }
  const Choices choices = Choices::of("resize on ", name_of(program->isa), ": ", input, " to ",
                                      output, ", taps ", taps);
  const Choices schedule = on_threads(choices, machine.max_workers);
  assign_roles(*program, std::move(resized), options, direction, choices);
  program->streams = schedule.flag(
      "streaming stores", suits_streaming(*program, input.byte_count(), output.byte_count()));
  choose_steps(*program, options, direction, choices);
  choose_tiles(*program, machine.max_workers, schedule);
  return program;
}

size_t ResizeProgram::byte_count() const {
  size_t bytes = sizeof(*this) + gain.size() + offset.size();
  for_each_band(
      [&](const Axis& axis) { bytes += axis.band->table_size() + axis.packed.table_size(); });
  return bytes;
}

size_t ResizeProgram::workspace_size() const {
  return steps.empty() ? 0 : with_room_to_align(workers * workspace.size);
}

}  // namespace bandloom::detail
