#include <algorithm>
#include <utility>

#include "bandloom/resize.h"
#include "core/arithmetic.h"
#include "core/checks.h"
#include "resize/program.h"
#include "resize/schedule.h"
#include "resize/strip.h"

namespace bandloom {
namespace {

using detail::Axis;
using detail::ResizeProgram;

std::optional<int> index_of(const Axis& axis) {
  if (axis.index == detail::kNoAxis) return std::nullopt;
  return axis.index;
}

template <class Visit>
void for_each_band(const ResizeProgram& program, const Visit& visit) {
  for (const Axis* axis : {&program.x, &program.y}) {
    if (axis->band) visit(*axis);
  }
  for (const Axis& axis : program.planes) {
    if (axis.band) visit(axis);
  }
}

Dims shape_of(const Region& region) {
  Dims shape;
  for (const Range range : region) shape.push_back(range.size());
  return shape;
}

// The views already have the shapes of their regions.
void check_and_run(const ResizeProgram& program, detail::ResizeCall call,
                   std::span<std::byte> workspace, size_t workspace_size, Executor& executor) {
  detail::check_disjoint(call.input, call.output);
  if (call.output.layout.element_count() == 0) return;
  const Layout& input = call.input.layout;
  detail::check_input_strides(
      program, {program.x.of(input.byte_strides), program.channel.of(input.byte_strides)},
      program.x.of(input.shape));
  call.workspace = detail::checked_workspace(workspace, workspace_size);
  detail::run_tasks(program, call, executor);
}

}  // namespace

ResizePlan::ResizePlan(std::shared_ptr<const ResizeProgram> program)
    : program_(std::move(program)) {}

ResizePlan::ResizePlan(const Layout& input, const Layout& output, const ResizeOptions& options)
    : ResizePlan(detail::compile(input, output, options, detail::Direction::forward)) {}

ResizePlan ResizePlan::backward(const Layout& grad_output, const Layout& grad_input,
                                const ResizeOptions& options) {
  return ResizePlan(detail::compile(grad_output, grad_input, options, detail::Direction::backward));
}

size_t ResizePlan::workspace_size() const {
  if (program_->steps.empty()) return 0;
  return program_->workers * program_->workspace.size + detail::kCacheLine - 1;
}

size_t ResizePlan::table_size() const {
  size_t bytes = sizeof(ResizeProgram) + program_->gain.size() + program_->offset.size();
  for_each_band(*program_, [&](const Axis& axis) {
    bytes += axis.band->table_size() + axis.packed.table_size();
  });
  return bytes;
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
  detail::check_matches(input.layout, program.given_input, program.input.shape, "the input");
  detail::check_matches(output.layout, program.given_output, program.output.shape, "out");
  check_and_run(program, {input, program.whole_input, output, program.whole_output, nullptr},
                workspace, workspace_size(), executor);
}

Region ResizePlan::input_region(const Region& output_region) const {
  const ResizeProgram& program = *program_;
  detail::check_region(output_region, program.output.shape);
  if (std::ranges::any_of(output_region, [](Range range) { return range.size() == 0; })) {
    return Region(output_region.size());
  }
  Region region = output_region;
  for_each_band(program,
                [&](const Axis& axis) { region[axis.index] = axis.inputs(region[axis.index]); });
  if (const auto axis = channel_axis()) region[*axis] = program.whole_input[*axis];
  return region;
}

void ResizePlan::run_region(const Region& output_region, const ConstView& input, const View& output,
                            std::span<std::byte> workspace, Executor& executor) const {
  const ResizeProgram& program = *program_;
  const Region needed = input_region(output_region);
  detail::check_matches(input.layout, program.given_input, shape_of(needed), "the input");
  detail::check_matches(output.layout, program.given_output, shape_of(output_region), "out");
  check_and_run(program, {input, needed, output, output_region, nullptr}, workspace,
                workspace_size(), executor);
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
