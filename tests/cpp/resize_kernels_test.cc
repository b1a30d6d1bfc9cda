#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/choices.h"
#include "core/element.h"
#include "resize_checks.h"

namespace bandloom::test {
namespace {

class Resize : public OnEachIsa {};

TEST_P(Resize, RandomProblemsMatchTheReference) {
  for (int64_t seed = 0; seed < case_count(2500); ++seed) {
    Random random(seed);
    ASSERT_TRUE(Solved(random_problem(random), random).is_right()) << "seed " << seed;
  }
}

// A box that misses the input leaves its gradient without a single tap.
TEST_P(Resize, ABoxMayLieAnywhere) {
  for (int64_t seed = 0; seed < case_count(600); ++seed) {
    Random random(seed + 5'000'000);
    Problem problem = random_problem(random);
    ResizeOptions& options = problem.options;
    if (options.convention != Convention::exact) continue;
    options.coordinates = Coordinates::tf_crop_and_resize;
    options.box.clear();
    for (const int64_t axis : options.axes) {
      const auto size =
          static_cast<double>((problem.backward ? problem.output : problem.input).shape[axis]);
      options.box.push_back({random.real(-2 * size, 3 * size), random.real(-2 * size, 3 * size)});
    }
    ASSERT_TRUE(Solved(problem, random).is_right()) << "seed " << seed;
  }
}

TEST_P(Resize, AnyCandidateAgreesWithTheReference) {
  std::string turned;
  for (int64_t seed = 0; seed < std::max<int64_t>(case_count(400), 200) && !HasFailure(); ++seed) {
    turned += with_random_picks(seed, [](Random& random) {
      const Solved solved(random_problem(random), random, random.one_in(4));
      ASSERT_TRUE(solved.is_right());
      Problem shared = solved.problem;
      shared.options.max_workers = 5;
      const Tensor output(shared.output, true);
      const ResizePlan plan = shared.plan();
      plan.run(solved.input.view(), output.view(), Guarded(plan.workspace_size(), true).span());
      ASSERT_TRUE(bytes_of(output.view()) == bytes_of(solved.output.view())) << shared.describe();
    });
  }
  for (const char* knob : {"kernel", "width first", "strips", "streaming", "threads"})
    EXPECT_TRUE(contains(turned, knob));
}

TEST_P(Resize, ANanReachesOnlyOutputsWhoseTapsCoverIt) {
  for (int64_t seed = 0; seed < case_count(500); ++seed) {
    Random random(seed + 1'000'000);
    ASSERT_TRUE(Solved(random_problem(random), random, true).is_right()) << "seed " << seed;
  }
}

TEST_P(Resize, ARegionHasTheBitsOfTheWholeAndReadsOnlyItsInputRegion) {
  for (int64_t seed = 0; seed < case_count(800); ++seed) {
    Random random(seed + 2'000'000);
    const Solved whole(random_problem(random), random);
    ASSERT_TRUE(has_a_region_like_the_whole(whole, random)) << "seed " << seed;
  }
}

TEST_P(Resize, ACursorHasTheBitsOfTheWhole) {
  for (int64_t seed = 0; seed < case_count(600); ++seed) {
    Random random(seed + 3'000'000);
    const Solved whole(random_problem(random), random);
    ASSERT_TRUE(has_a_cursor_like_the_whole(whole, random)) << "seed " << seed;
  }
}

// Large enough for several strips and tasks, for f64 sums, or for channels that make their own
// rows.
TEST_P(Resize, LongAxesMatchTheReferenceOnAnyNumberOfThreads) {
  using enum DType;
  using enum Filter;
  Random random(4);
  for (Problem problem : {sized(f32, {1, 1, 40000}, {90001}, linear, false),
                          sized(f32, {1, 1, 50000}, {777}, lanczos3, false),
                          sized(f16, {1, 1, 9, 20000}, {21, 30011}, cubic, false),
                          sized(u8, {1, 3, 9, 9000}, {19, 17000}, linear, true),
                          sized(u8, {1, 3, 150, 3000}, {9, 333}, lanczos3, true),
                          sized(u8, {1, 1, 5, 70000}, {7, 100003}, nearest, false),
                          sized(bf16, {1, 1, 9000, 9}, {1, 20}, area, false),
                          sized(f32, {1, 586, 7, 41}, {11, 60}, cubic, true),
                          sized(f32, {2, 70, 9, 11}, {3, 4}, cubic, false),
                          sized(f16, {1, 19, 5, 7}, {6, 9}, nearest, false),
                          sized(u16, {1, 4100, 5, 4}, {7, 9}, linear, true)}) {
    problem.options.max_workers = 1;
    const Solved alone(problem, random);
    ASSERT_TRUE(alone.is_right());
    for (const int workers : {2, 7}) {
      problem.options.max_workers = workers;
      const Tensor output(problem.output, true);
      resize(alone.input.view(), output.view(), problem.options);
      ASSERT_TRUE(bytes_of(output.view()) == bytes_of(alone.output.view())) << problem.describe();
    }
  }
}

TEST_P(Resize, KernelsThatDoSeveralRowsAtOnceMatchTheReference) {
  using enum DType;
  Random random(7);
  std::string explanations;
  for (int64_t i = 0; i < std::max<int64_t>(case_count(200), 100); ++i) {
    const bool shrinks = i % 2 == 0;
    const Dims sides{random.between(2, shrinks ? 120 : 30), random.between(2, 200)};
    const double factor = shrinks ? random.real(0.1, 0.6) : random.real(0.6, 4);
    const auto scaled = [&](int64_t side) {
      return 1 + static_cast<int64_t>(factor * static_cast<double>(side));
    };
    Problem problem =
        sized(random.pick({f32, f16, bf16}), {1, random.between(1, 4), sides[0], sides[1]},
              {scaled(sides[0]), scaled(sides[1])},
              shrinks ? random.pick({Filter::linear, Filter::lanczos3}) : Filter::linear,
              random.one_in(2));
    problem.options.antialias = shrinks;
    const Solved solved(problem, random, random.one_in(3));
    ASSERT_TRUE(solved.is_right());
    explanations += solved.plan.explain();
  }
  EXPECT_TRUE(active_isa() == Isa::scalar || contains(explanations, "both axes at once"));
  EXPECT_TRUE(contains(explanations, "a few at once"));
  EXPECT_TRUE(contains(explanations, "open outputs"));
}

detail::Tuning with_pick(const std::string& name, const std::string& value,
                         const std::function<void()>& plan) {
  std::vector<detail::Knob> knobs;
  const detail::Trial untuned{detail::Tuning()};
  const detail::Trial::Scope scope(untuned, &knobs);
  plan();
  return {{std::ranges::find(knobs, name, &detail::Knob::name)->problem, {{name, value}}}};
}

// The same planes one at a time are too small to be streamed.
TEST_P(Resize, StreamedOutputsHaveTheBitsOfCachedOnes) {
  using enum DType;
  using enum Filter;
  Random random(5);
  for (const Problem& one : {sized(f32, {1, 1, 40, 64}, {80, 128}, linear, false),
                             sized(f16, {1, 1, 20, 132}, {40, 264}, linear, false),
                             sized(u8, {1, 3, 20, 56}, {40, 112}, cubic, true),
                             sized(f32, {1, 1, 33, 65}, {70, 131}, cubic, false),
                             sized(f16, {1, 1, 33, 65}, {70, 201}, linear, false),
                             sized(bf16, {1, 1, 33, 65}, {33, 201}, linear, false),
                             sized(u8, {1, 3, 33, 65}, {70, 131}, linear, true),
                             sized(f32, {1, 1, 40, 64}, {80, 128}, nearest, false),
                             sized(f32, {1, 16, 9, 11}, {18, 25}, nearest, true)}) {
    const Solved small(one, random);
    const int64_t plane = one.output.byte_count();
    const int64_t count = std::min<int64_t>(cpu_info().l3_bytes, 64 << 20) / plane + 1;
    ConstView repeated = small.input.view();
    repeated.layout.shape[0] = count;
    repeated.layout.byte_strides[0] = 0;
    Layout layout = one.output;
    layout.shape[0] = count;
    layout.byte_strides[0] = plane;
    const Tensor output(layout, false);
    // The planner would not stream the ragged ones.
    const detail::Trial trial(with_pick("streaming stores", "yes",
                                        [&] { ResizePlan(repeated.layout, layout, one.options); }));
    const detail::Trial::Scope scope(trial);
    ASSERT_TRUE(contains(ResizePlan(repeated.layout, layout, one.options).explain(), "streamed"));
    resize(repeated, output.view(), one.options);
    for (int64_t i = 0; i < count; ++i) {
      const auto* const data = static_cast<const std::byte*>(output.view().data) + i * plane;
      ASSERT_EQ(std::memcmp(data, small.output.view().data, plane), 0) << one.describe();
    }
  }
}

// Opaque pixels in linear light, and random opacity without it, have simple expected results.
TEST_P(Resize, AlphaAndLinearLightMatchTheirFormulas) {
  const auto to_linear = [](double v) {
    return v <= 0.04045 ? v / 12.92 : std::pow((v + 0.055) / 1.055, 2.4);
  };
  Random random(6);
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const int64_t channels : {2, 4}) {
      const Tensor input(Layout::contiguous(dtype, {2, 74, channels}), true);
      const Tensor output(Layout::contiguous(dtype, {1, 37, channels}), true);
      for_each_element(input.view(), [&](std::byte* at) {
        detail::store_element(random.real(0.01, 1), at, dtype);
      });
      resize(input.view(), output.view(),
             {.size = {1, 37},
              .axes = {0, 1},
              .filter = Filter::box,
              .channel_axis = 2,
              .alpha = true,
              .linear_light = true});
      const std::vector<double> in = values_of(input.view());
      const std::vector<double> out = values_of(output.view());
      for (int64_t i = 0; i < std::ssize(out); ++i) {
        double light = 0;
        double opacity = 0;
        for (const int64_t corner : {0, 1, 74, 75}) {
          const double* const pixel = &in[(i / channels * 2 + corner) * channels];
          light += to_linear(pixel[i % channels]) * pixel[channels - 1];
          opacity += pixel[channels - 1];
        }
        const bool is_alpha = i % channels == channels - 1;
        ASSERT_NEAR(is_alpha ? out[i] : to_linear(out[i]), is_alpha ? opacity / 4 : light / opacity,
                    2e-6);
      }
    }
  }
}

BANDLOOM_ON_EACH_ISA(Resize);

}  // namespace
}  // namespace bandloom::test
