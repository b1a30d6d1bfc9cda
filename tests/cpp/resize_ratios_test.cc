// The ratios that have kernels of their own: periodic ones, and very large ones.
#include <algorithm>
#include <numeric>

#include "resize_checks.h"

namespace bandloom::test {
namespace {

class ResizeRatios : public OnEachIsa {};

// Rows long enough for the walks, at the ratios whose bands repeat, and at others.
Problem walked(Random& random) {
  using enum DType;
  using enum Filter;
  const auto [before, after] = random.pick<std::pair<int64_t, int64_t>>(
      {{1, 2}, {1, 2}, {1, 3}, {1, 4}, {1, 8}, {2, 1}, {2, 1}, {4, 1}, {2, 3}, {3, 2}, {7, 11}});
  const int64_t channels = random.pick({1, 1, 1, 2, 3, 3, 4, 5});
  const int64_t across = random.between(260, 420) / channels / std::max(before, after) + 1;
  const int64_t down = random.between(1, 40 / std::max(before, after));
  Dims shape{1, channels, before * down, before * across};
  Dims size{after * down, after * across};
  if (random.one_in(6)) size[0] = random.between(1, 40);
  if (random.one_in(8)) {
    shape.insert(shape.begin() + 2, 2);
    size.insert(size.begin(), 4);
  }
  Problem problem = sized(random.pick({f32, f16, bf16, u8}), shape, size,
                          random.pick({nearest, linear, linear, cubic}), !random.one_in(4));
  problem.options.antialias = random.one_in(4);
  if (random.one_in(6)) problem.options.coordinates = Coordinates::align_corners;
  problem.options.axes.resize(size.size());
  std::iota(problem.options.axes.begin(), problem.options.axes.end(), 2);
  problem.backward = problem.input.dtype != u8 && random.one_in(5);
  if (problem.backward) std::swap(problem.input, problem.output);
  return problem;
}

TEST_P(ResizeRatios, PeriodicBandsMatchTheReferenceInEveryPart) {
  std::string explanations;
  for (int64_t seed = 0; seed < std::max<int64_t>(case_count(1200), 400); ++seed) {
    Random random(seed + 6'000'000);
    const Solved whole(walked(random), random, random.one_in(3));
    ASSERT_TRUE(whole.is_right()) << "seed " << seed;
    ASSERT_TRUE(has_a_region_like_the_whole(whole, random)) << "seed " << seed;
    ASSERT_TRUE(has_a_cursor_like_the_whole(whole, random)) << "seed " << seed;
    explanations += whole.plan.explain();
  }
  if (active_isa() == Isa::scalar) return;
  for (const char* kernel : {"both axes at once: constant shuffles of every second",
                             "both axes at once: blocks from a window", "columns: constant"}) {
    EXPECT_TRUE(explanations.find(kernel) != std::string::npos) << kernel;
  }
}

TEST_P(ResizeRatios, WideFiltersMatchTheReferenceInEveryPart) {
  using enum DType;
  for (int64_t seed = 0; seed < case_count(80); ++seed) {
    Random random(seed + 7'000'000);
    Dims shape{1, random.pick({1, 2, 3, 4, 5, 19}), random.between(100, 9000),
               random.between(1, 12)};
    Dims size{random.between(1, 9), random.between(1, 12)};
    if (random.one_in(2)) {
      std::swap(shape[2], shape[3]);
      std::swap(size[0], size[1]);
    }
    Problem problem =
        sized(random.pick({f32, f16, bf16, u8, u16, f64}), shape, size,
              random.pick({Filter::area, Filter::linear, Filter::lanczos3}), !random.one_in(4));
    problem.options.axes = {2, 3};
    if (random.one_in(4)) problem.options.edge = Edge::wrap;
    const Solved whole(problem, random);
    ASSERT_TRUE(whole.is_right()) << "seed " << seed;
    ASSERT_TRUE(has_a_region_like_the_whole(whole, random)) << "seed " << seed;
    ASSERT_TRUE(has_a_cursor_like_the_whole(whole, random)) << "seed " << seed;
  }
}

// One running sum in f32 would be off by about a thousandth.
TEST_P(ResizeRatios, AMillionTapsKeepAConstant) {
  for (const Dims& shape : {Dims{1, 1, 1'000'000, 3}, Dims{1, 1, 3, 1'000'000},
                            Dims{1, 3, 1, 1'000'000}, Dims{1, 6, 1, 1'000'000}}) {
    const Problem problem = sized(DType::f32, shape, {1, 1}, Filter::area, true);
    const std::vector<float> input(problem.input.element_count(), 0.7F);
    std::vector<float> output(shape[1]);
    resize({input.data(), problem.input}, {output.data(), problem.output}, problem.options);
    for (const float value : output) EXPECT_NEAR(value, 0.7, 2e-5) << problem.describe();
  }
}

TEST_P(ResizeRatios, TheWorkspaceStaysSmallAtEveryRatio) {
  for (const bool alpha : {false, true}) {
    for (const int64_t side : {1, 2, 8, 50, 400, 3001}) {
      Problem problem = sized(DType::u8, {1, 4, 4000, 6000}, {side, side}, Filter::lanczos3, true);
      problem.options.max_workers = 1;
      problem.options.channel_axis = 1;
      problem.options.alpha = alpha;
      EXPECT_LE(problem.plan().workspace_size(), 8 << 20) << problem.plan().explain();
    }
  }
}

BANDLOOM_ON_EACH_ISA(ResizeRatios);

}  // namespace
}  // namespace bandloom::test
