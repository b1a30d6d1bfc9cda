#include <array>

#include "cpu/resize/schedule.h"
#include "support.h"

namespace bandloom::test {
namespace {

Layout floats(const Dims& shape) {
  return Layout::contiguous(DType::f32, shape);
}

ResizePlan plan_for(const Layout& input, const ResizeOptions& options) {
  return {input, Layout::like(input, input.dtype, resize_shape(input.shape, options)), options};
}

// Runs the tasks backwards, as the highest worker that is allowed.
struct BackwardExecutor : Executor {
  int64_t tasks_run = 0;

  void parallel_for(int64_t tasks, int max_workers, Task run, const void* context) override {
    for (int64_t task = tasks - 1; task >= 0; --task, ++tasks_run)
      run(context, task, max_workers - 1);
  }
};

TEST(ResizePlan, RunsInExactlyItsWorkspaceOnAnyExecutorAndAllocatesNothing) {
  Random random(1);
  const Tensor input(floats({2, 3, 200, 300}), true);
  const Tensor output(floats({2, 3, 410, 590}), true);
  const Tensor expected(output.view().layout, true);
  input.randomise(random);
  const ResizeOptions options{.size = {410, 590}, .filter = Filter::cubic, .max_workers = 3};
  resize(input.view(), expected.view(), options);

  const ResizePlan plan = plan_for(input.view().layout, options);
  const Guarded workspace(plan.workspace_size(), true);
  const ConstView source = input.view();
  BackwardExecutor executor;
  const int64_t before = allocation_count();
  plan.run(source, output.view(), workspace.span(), executor);
  EXPECT_EQ(allocation_count(), before);
  EXPECT_EQ(plan.max_workers(), 3);
  EXPECT_EQ(executor.tasks_run % 3, 0);
  EXPECT_TRUE(bytes_of(output.view()) == bytes_of(expected.view()));
  EXPECT_TRUE(
      contains(error_of([&] { plan.run(source, output.view(), workspace.span().subspan(1)); }),
               "the workspace has"));
}

TEST(ResizePlan, WorkspaceIsSmallAtAnyHeightAndWidth) {
  for (const Filter filter : {Filter::nearest, Filter::linear, Filter::lanczos3}) {
    for (const int64_t channels : {1, 3, 1024}) {
      for (const int64_t side : {200, 8192, 100'000}) {
        for (const double scale : {0.1, 2.0}) {
          const ResizePlan plan =
              plan_for(Layout::channels_last(DType::f16, {1, channels, side, side}),
                       {.scale = {scale, scale}, .filter = filter, .max_workers = 1});
          const size_t most = 4 * std::max<size_t>(cpu_info().l2_bytes, 1 << 20) + (1 << 20);
          EXPECT_LT(plan.workspace_size(), most) << plan.explain();
        }
      }
    }
  }
}

TEST(ResizePlan, OnePlaneOrOneRowUsesEveryWorkerAndSmallWorkOnlyOne) {
  EXPECT_EQ(plan_for(floats({1000, 1000}), {.scale = {2, 2}, .max_workers = 16}).max_workers(), 16);
  EXPECT_EQ(plan_for(floats({1'000'000}), {.scale = {2}, .max_workers = 16}).max_workers(), 16);
  EXPECT_EQ(plan_for(floats({3, 8, 8}), {.scale = {2, 2}, .max_workers = 16}).max_workers(), 1);
}

TEST(ResizePlan, NamesTheInputRegionThatAnOutputRegionReads) {
  const ResizePlan plan = plan_for(floats({3, 100, 100}), {.scale = {2, 2}});
  EXPECT_EQ(plan.input_region({{1, 2}, {10, 20}, {0, 200}}), (Region{{1, 2}, {4, 11}, {0, 100}}));
  EXPECT_TRUE(contains(error_of([&] { plan.input_region({{0, 4}, {0, 1}, {0, 1}}); }), "inside"));
}

TEST(ResizePlan, AnEmptyBatchNeedsNothing) {
  const ResizePlan plan = plan_for(floats({0, 3, 8, 8}), {.size = {4, 4}});
  EXPECT_EQ(plan.workspace_size(), 0);
  EXPECT_NO_THROW(plan.run({nullptr, floats({0, 3, 8, 8})}, {nullptr, floats({0, 3, 4, 4})}, {}));
}

TEST(ResizePlan, RefusesViewsThatItWasNotMadeFor) {
  const ResizePlan plan = plan_for(floats({8, 8}), {.size = {4, 4}});
  const Buffer workspace(plan.workspace_size());
  const Tensor input(floats({8, 16}), true);
  const Tensor output(floats({4, 4}), true);
  const auto error = [&](const ConstView& from, const View& to) {
    return error_of([&] { plan.run(from, to, workspace.span()); });
  };
  void* const data = input.view().data;
  EXPECT_TRUE(contains(error(input.view(), output.view()), "shape (8, 16)"));
  EXPECT_TRUE(
      contains(error({data, Layout::contiguous(DType::u8, {8, 8})}, output.view()), "uint8"));
  EXPECT_TRUE(contains(error({data, Layout::strided(DType::f32, {8, 8}, {16, 2})}, output.view()),
                       "gapless"));
  EXPECT_TRUE(contains(error({nullptr, floats({8, 8})}, output.view()), "null"));
  EXPECT_TRUE(contains(error({data, floats({8, 8})}, {data, floats({4, 4})}), "overlaps"));
  EXPECT_EQ(bytes_of(output.view()), std::vector(64, Tensor::kGap));
}

TEST(ResizeCursor, RefusesRowsThatAreMissingOrOutOfTurn) {
  const ResizePlan plan = plan_for(floats({8, 8}), {.size = {4, 4}});
  const Buffer workspace(ResizeCursor::workspace_size(plan, {0, 4}));
  ResizeCursor cursor(plan, {0, 4}, 0, workspace.span());
  std::array<float, 4> row{};
  const std::array<void*, 1> to{row.data()};
  EXPECT_TRUE(contains(error_of([&] { cursor.advance({}, {to, 0, 4, 4}); }), "are needed"));
  EXPECT_TRUE(
      contains(error_of([&] { cursor.advance({}, {to, 1, 4, 4}); }), "the cursor is at row 0"));
  EXPECT_TRUE(contains(error_of([&] { cursor.rows_needed(5); }), "4 are left"));
  EXPECT_TRUE(contains(error_of([&] { ResizeCursor::workspace_size(plan, {2, 5}); }), "columns"));
}

TEST(PlanCache, IsBounded) {
  for (int64_t size = 1; size <= 3 * static_cast<int64_t>(detail::kMaxCachedPlans); ++size) {
    detail::cached_resize(
        {floats({5}), floats({size}), {.size = {size}}, detail::Direction::forward});
  }
  EXPECT_EQ(detail::plan_cache().size().entries, detail::kMaxCachedPlans);
  for (int64_t size = 1'000'000; size < 1'000'008; ++size) {
    detail::cached_resize(
        {floats({5}), floats({size}), {.size = {size}}, detail::Direction::forward});
    EXPECT_LE(detail::plan_cache().size().bytes, detail::kMaxCachedBytes);
  }
}

TEST(Interpolate, GivesTorchsNumbersFromCpp) {
  const std::array<float, 4> input{1, 2, 3, 4};
  std::array<float, 9> output{};
  resize_bilinear({input.data(), floats({1, 1, 2, 2})}, {output.data(), floats({1, 1, 3, 3})},
                  true);
  EXPECT_EQ(output, (std::array<float, 9>{1, 1.5, 2, 2, 2.5, 3, 3, 3.5, 4}));
  interpolate({input.data(), floats({1, 1, 4})}, {output.data(), floats({1, 1, 9})}, {.size = {9}});
  EXPECT_EQ(output, (std::array<float, 9>{1, 1, 1, 2, 2, 3, 3, 4, 4}));
}

}  // namespace
}  // namespace bandloom::test
