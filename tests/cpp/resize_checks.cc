#include "resize_checks.h"

#include <algorithm>

namespace bandloom::test {
namespace {

Range random_part(Random& random, int64_t size) {
  if (random.one_in(3)) return {0, size};
  const int64_t begin = random.between(0, size - 1);
  return {begin, random.between(begin + 1, size)};
}

// Runs the first plane through a cursor, a few rows at a time, from copies of just the rows that it
// asks for. Returns the region that it wrote.
Region run_cursor(const Solved& whole, const View& output, Random& random) {
  const ResizePlan& plan = whole.plan;
  const Layout& in = whole.problem.input;
  const auto along = [](std::optional<int> axis, const Dims& values, int64_t otherwise) {
    return axis ? values[*axis] : otherwise;
  };
  const auto stride = [&](const Layout& layout, std::optional<int> axis) {
    return along(axis, layout.byte_strides, 0);
  };
  const Range columns = random_part(random, along(plan.column_axis(), output.layout.shape, 1));
  const Range rows = random_part(random, along(plan.row_axis(), output.layout.shape, 1));
  const Guarded workspace(ResizeCursor::workspace_size(plan, columns), true);
  ResizeCursor cursor(plan, columns, rows.begin, workspace.span());
  while (cursor.next_row() < rows.end) {
    const int64_t count = std::min(random.between(1, 9), rows.end - cursor.next_row());
    const Range needed = cursor.rows_needed(count);
    std::vector<const void*> from;
    for (int64_t y = needed.begin; y < needed.end; ++y) {
      from.push_back(static_cast<std::byte*>(whole.input.view().data) +
                     y * stride(in, plan.row_axis()) +
                     cursor.input_columns().begin * stride(in, plan.column_axis()));
    }
    std::vector<void*> to;
    for (int64_t y = cursor.next_row(); y < cursor.next_row() + count; ++y) {
      to.push_back(static_cast<std::byte*>(output.data) +
                   y * stride(output.layout, plan.row_axis()) +
                   columns.begin * stride(output.layout, plan.column_axis()));
    }
    cursor.advance(
        {from, needed.begin, stride(in, plan.column_axis()), stride(in, plan.channel_axis())},
        {to, cursor.next_row(), stride(output.layout, plan.column_axis()),
         stride(output.layout, plan.channel_axis())});
  }
  Region region(output.layout.rank(), Range{0, 1});
  if (const auto axis = plan.row_axis()) region[*axis] = rows;
  if (const auto axis = plan.column_axis()) region[*axis] = columns;
  if (const auto axis = plan.channel_axis()) region[*axis] = {0, output.layout.shape[*axis]};
  return region;
}

}  // namespace

Problem sized(DType dtype, const Dims& shape, const Dims& size, Filter filter, bool channels_last) {
  Problem problem{
      .input = (channels_last ? Layout::channels_last : Layout::contiguous)(dtype, shape),
      .output = {},
      .options = {.size = size, .filter = filter}};
  problem.output = Layout::like(problem.input, dtype, resize_shape(shape, problem.options));
  return problem;
}

::testing::AssertionResult has_a_region_like_the_whole(const Solved& whole, Random& random) {
  Region region;
  for (const int64_t size : whole.problem.output.shape) region.push_back(random_part(random, size));

  const ConstView needed = whole.input.view().slice(whole.plan.input_region(region));
  const Tensor input(needed.layout, random.one_in(2));
  const std::vector<std::byte> bytes = bytes_of(needed);
  const std::byte* next = bytes.data();
  for_each_element(input.view(), [&](std::byte* at) {
    std::copy_n(next, size_of(needed.layout.dtype), at);
    next += size_of(needed.layout.dtype);
  });
  const View expected = whole.output.view().slice(region);
  const Tensor output(expected.layout, random.one_in(2));
  const Guarded workspace(whole.plan.workspace_size(), true);
  whole.plan.run_region(region, input.view(), output.view(), workspace.span());
  return ::testing::AssertionResult(bytes_of(output.view()) == bytes_of(expected) &&
                                    output.gaps_are_untouched())
         << whole.problem.describe();
}

::testing::AssertionResult has_a_cursor_like_the_whole(const Solved& whole, Random& random) {
  if (whole.problem.options.axes.size() > 2) return ::testing::AssertionSuccess();
  const Tensor output(whole.problem.output, true);
  const Region region = run_cursor(whole, output.view(), random);
  return ::testing::AssertionResult(bytes_of(output.view().slice(region)) ==
                                    bytes_of(whole.output.view().slice(region)))
         << whole.problem.describe();
}

}  // namespace bandloom::test
