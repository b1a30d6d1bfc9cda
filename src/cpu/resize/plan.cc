#include <algorithm>
#include <utility>

#include "bandloom/resize.h"
#include "core/checks.h"
#include "cpu/resize/program.h"
#include "cpu/resize/schedule.h"

namespace bandloom {
namespace {

using detail::Axis;
using detail::ResizeProgram;

std::optional<int> index_of(const Axis& axis) {
  if (axis.index == detail::kNoAxis) return std::nullopt;
  return axis.index;
}

Dims shape_of(const Region& region) {
  Dims shape;
  for (const Range range : region) shape.push_back(range.size());
  return shape;
}

}  // namespace

ResizePlan::ResizePlan(std::shared_ptr<const ResizeProgram> program)
    : program_(std::move(program)) {}

ResizePlan::ResizePlan(const Layout& input, const Layout& output, const ResizeOptions& options)
    : ResizePlan(detail::compile({input, output, options, detail::Direction::forward},
                                 detail::Machine(options.max_workers))) {}

ResizePlan ResizePlan::backward(const Layout& grad_output, const Layout& grad_input,
                                const ResizeOptions& options) {
  return ResizePlan(detail::compile({grad_output, grad_input, options, detail::Direction::backward},
                                    detail::Machine(options.max_workers)));
}

size_t ResizePlan::workspace_size() const {
  return program_->workspace_size();
}

size_t ResizePlan::table_size() const {
  return program_->byte_count();
}

int ResizePlan::max_workers() const {
  return program_->workers;
}

std::string ResizePlan::explain() const {
  return detail::explain(*program_);
}

void ResizePlan::run(const ConstView& input, const View& output, std::span<std::byte> workspace,
                     Executor& executor) const {
  const ResizeProgram& program = *program_;
  detail::check_matches(input.layout, program.problem.input.dtype, program.input.shape,
                        "the input");
  detail::check_matches(output.layout, program.problem.output.dtype, program.output.shape, "out");
  run_resize(program, input, output, workspace, executor);
}

Region ResizePlan::input_region(const Region& output_region) const {
  const ResizeProgram& program = *program_;
  detail::check_region(output_region, program.output.shape);
  if (std::ranges::any_of(output_region, [](Range range) { return range.size() == 0; })) {
    return Region(output_region.size());
  }
  Region region = output_region;
  program.for_each_band(
      [&](const Axis& axis) { region[axis.index] = axis.inputs(region[axis.index]); });
  if (const auto axis = channel_axis()) region[*axis] = program.whole_input[*axis];
  return region;
}

void ResizePlan::run_region(const Region& output_region, const ConstView& input, const View& output,
                            std::span<std::byte> workspace, Executor& executor) const {
  const ResizeProgram& program = *program_;
  const Region needed = input_region(output_region);
  detail::check_matches(input.layout, program.problem.input.dtype, shape_of(needed), "the input");
  detail::check_matches(output.layout, program.problem.output.dtype, shape_of(output_region),
                        "out");
  run_resize(program, {input, needed, output, output_region}, workspace, executor);
}

std::optional<int> ResizePlan::row_axis() const {
  return index_of(program_->y);
}

std::optional<int> ResizePlan::column_axis() const {
  return index_of(program_->x);
}

std::optional<int> ResizePlan::channel_axis() const {
  return index_of(program_->channel);
}

}  // namespace bandloom
