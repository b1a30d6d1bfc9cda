#include <algorithm>
#include <utility>

#include "bandloom/resize_cursor.h"
#include "core/arithmetic.h"
#include "core/checks.h"
#include "core/workspace.h"
#include "cpu/resize/strip.h"

namespace bandloom {
namespace {

using detail::fail;
using detail::ResizeProgram;

detail::WorkspaceLayout layout_for(const ResizeProgram& program, Range columns) {
  return detail::lay_out_workspace(program, program.x.positions(columns).size(), columns.size());
}

}  // namespace

size_t ResizeCursor::workspace_size(const ResizePlan& plan, Range columns) {
  const ResizeProgram& program = *plan.program_;
  if (program.steps.empty()) fail("a cursor needs a plan whose output is not empty");
  for (const detail::Axis& axis : program.planes) {
    if (axis.band)
      fail("a cursor works on one plane, but this plan also resizes axis ", axis.index);
  }
  if (columns.begin < 0 || columns.size() <= 0 || columns.end > program.x.out_size) {
    fail("columns is ", columns, "; it must be a part of 0:", program.x.out_size,
         ", and not empty");
  }
  return detail::with_room_to_align(layout_for(program, columns).size);
}

ResizeCursor::ResizeCursor(ResizePlan plan, Range columns, int64_t first_row,
                           std::span<std::byte> workspace)
    : plan_(std::move(plan)),
      columns_(columns),
      next_row_(first_row),
      workspace_(detail::checked_workspace(workspace, workspace_size(plan_, columns))) {
  const int64_t rows = plan_.program_->y.out_size;
  if (first_row < 0 || first_row > rows) {
    fail("first_row is ", first_row, ", but the output has ", rows, " rows");
  }
}

Range ResizeCursor::input_columns() const {
  return plan_.program_->x.inputs(columns_);
}

Range ResizeCursor::rows_needed(int64_t count) const {
  const detail::Axis& y = plan_.program_->y;
  if (count < 0 || count > y.out_size - next_row_) {
    fail(count, " rows were asked for, but ", y.out_size - next_row_, " are left");
  }
  if (count == 0) return {};
  Range positions = y.positions({next_row_, next_row_ + count});
  positions.begin = std::max(positions.begin, filtered_);
  return y.band ? y.band->inputs(positions) : positions;
}

void ResizeCursor::advance(const ConstRowTable& input, const RowTable& output) {
  const ResizeProgram& program = *plan_.program_;
  const int64_t count = std::ssize(output.rows);
  if (output.first != next_row_) {
    fail("the output's rows start at ", output.first, ", but the cursor is at row ", next_row_);
  }
  const Range needed = rows_needed(count);
  const Range given{input.first, input.first + std::ssize(input.rows)};
  if (needed.size() > 0 && (needed.begin < given.begin || needed.end > given.end)) {
    fail("the input has rows ", given, ", but rows ", needed, " are needed");
  }
  if (count == 0) return;
  const detail::StripShape shape{.columns = columns_,
                                 .input_columns = input_columns(),
                                 .channels = {0, program.channel.in_size},
                                 .input = {input.pixel_stride, input.channel_stride},
                                 .output = {output.pixel_stride, output.channel_stride}};
  detail::check_input_strides(program, shape.input, shape.input_columns.size());

  const detail::WorkspaceLayout layout = layout_for(program, columns_);
  detail::StripRunner runner(program, layout, workspace_);
  runner.set_shape(shape);
  filtered_ = runner.run({.table = input.rows.data(), .first = input.first},
                         {.table = output.rows.data(), .first = output.first},
                         {next_row_, next_row_ + count}, filtered_);
  next_row_ += count;
}

}  // namespace bandloom
