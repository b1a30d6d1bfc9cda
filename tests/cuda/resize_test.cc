// Each route of a resize, whether or not the cost model would take it.
#include <map>

#include "cuda/resize/batch.h"
#include "cuda/shuffle.h"
#include "on_gpu.h"
#include "problems.h"

namespace bandloom::test {
namespace {

constexpr std::array kMethods{"columns first",
                              "rows first",
                              "tensor cores",
                              "gather",
                              "long taps",
                              "two launches, columns first",
                              "two launches, rows first"};

Problem picture_problem(DType dtype, const Dims& shape, const ResizeOptions& options,
                        bool channels_last) {
  const Layout input = (channels_last ? Layout::channels_last : Layout::contiguous)(dtype, shape);
  return {input, Layout::like(input, dtype, resize_shape(shape, options)), options};
}

// Mostly with rows that allow wide accesses, and large enough for several strips.
Problem random_picture_problem(Random& random, int64_t least_ratio) {
  using enum DType;
  const int64_t multiple = random.pick<int64_t>({1, 4, 16, 16});
  const int64_t channels = random.pick<int64_t>({1, 2, 3, 3, 4, least_ratio > 1 ? 3 : 40});
  const auto side = [&] {
    return random.between(1, 160 / multiple / (channels > 4 ? 4 : 1)) * multiple;
  };
  const Dims shape{random.between(1, 2), channels, side(), least_ratio * side()};
  const auto shrunk = [&](int64_t size) {
    return std::max<int64_t>(size * 4 / random.between(4 * least_ratio, 28), 1);
  };
  ResizeOptions options{
      .size = least_ratio > 1 ? Dims{shrunk(2 * shape[2]), shrunk(shape[3])} : Dims{side(), side()},
      .filter = random.pick({Filter::linear, Filter::cubic, Filter::lanczos3}),
      .convention = random.pick({Convention::exact, Convention::pillow})};
  Problem problem = picture_problem(random.pick({least_ratio > 1 ? u8 : f32, f16, bf16, u8}), shape,
                                    options, random.one_in(2));
  if (random.one_in(4)) problem.output = Layout::contiguous(f32, problem.output.shape);
  return problem;
}

TEST(CudaResize, EveryRouteSolvesRandomProblems) {
  for (int64_t seed = 0; seed < case_count(140) && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed + 1000);
    const Problem problem =
        seed % 3 == 0 ? random_picture_problem(random, 1) : random_gpu_problem(random);
    for (const char* method : kMethods)
      check_resize(gpu_for(seed), problem, method, random, seed % 4 == 0);
  }
}

TEST(CudaResize, TensorCoresKeepTheTolerancePillowsBitsAndNansInTheirPlace) {
  int64_t taken = 0;
  for (int64_t seed = 0; seed < case_count(120) && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    const std::string plan = check_resize(gpu_for(seed), random_picture_problem(random, 3),
                                          "tensor cores", random, true);
    taken += contains(plan, "tensor cores") ? 1 : 0;
  }
  EXPECT_GE(taken, case_count(120) / 3);
}

TEST(CudaResize, TheTunersCandidatesAreRight) {
  for (int64_t seed = 0; seed < case_count(60) && !HasFailure(); ++seed) {
    with_random_picks(seed, [&](Random& random) {
      check_resize(gpu_for(seed), random_picture_problem(random, seed % 2 == 0 ? 1 : 3), {},
                   random);
    });
  }
}

TEST(CudaResize, HugeBandsDoNotDrift) {
  Random random(1);
  for (const auto& [shape, size] : std::map<Dims, Dims>{
           {{1, 2, 941, 941}, {10, 10}}, {{1, 3, 2, 90000}, {2, 3}}, {{1, 1, 70000, 5}, {1, 5}}}) {
    for (const bool channels_last : {false, true}) {
      const DType dtype = channels_last ? DType::u8 : DType::f32;
      const Convention convention = channels_last ? Convention::pillow : Convention::exact;
      check_resize(
          gpu_for(0),
          picture_problem(dtype, shape, {.size = size, .convention = convention}, channels_last),
          {}, random);
    }
  }
}

TEST(CudaResize, BilinearHasTheBitsOfTheCpu) {
  for (int64_t seed = 0; seed < case_count(30) && !HasFailure(); ++seed) {
    Random random(seed);
    const Dims shape{1, 3, random.between(2, 70), random.between(2, 90)};
    const ResizeOptions options =
        to_resize_options(shape, {.size = {random.between(2, 120), random.between(2, 120)},
                                  .mode = "bilinear",
                                  .align_corners = seed % 2 == 0});
    const Problem problem =
        picture_problem(random.pick({DType::f32, DType::f16, DType::bf16}), shape, options, false);
    const Tensor input(problem.input, true);
    const Tensor expected(problem.output, true);
    const Tensor found(problem.output, true);
    input.randomise(random);
    resize(input.view(), expected.view(), options);
    on_gpu(gpu_for(seed), [&](gpu::Call& call) {
      gpu::run_resize(call, input.view(), found.view(), options, detail::Direction::forward);
    });
    // Without fused multiply-adds, the CPU rounds each product too.
    if (active_isa() == Isa::scalar) GTEST_SKIP();
    EXPECT_TRUE(values_of(found.view()) == values_of(expected.view())) << problem.describe();
  }
}

TEST(CudaPreprocess, ABatchOfDifferentSizesIsThatOfTheCpu) {
  for (int64_t seed = 0; seed < case_count(60) && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    const int64_t channels = random.pick<int64_t>({1, 3, 3, 4});
    std::vector<std::unique_ptr<Tensor>> tensors;
    std::vector<ConstView> images;
    for (int64_t i = random.between(1, 4); i > 0; --i) {
      // Some shrink too much for a strip.
      const Dims shape = random.one_in(20)
                             ? Dims{30000, 2, channels}
                             : Dims{random.between(1, 130), 4 * random.between(1, 40), channels};
      tensors.push_back(std::make_unique<Tensor>(random_layout(random, DType::u8, shape), false));
      tensors.back()->randomise(random);
      images.push_back(tensors.back()->view());
    }
    PreprocessOptions options{
        .sizes = {{random.between(1, 50), 4 * random.between(1, 15)}},
        .letterbox = random.one_in(3),
        .fill = {114},
        .mean = std::vector<double>(channels, 0.4),
        .std = {0.25},
        .filter = random.pick({Filter::linear, Filter::cubic, Filter::nearest})};
    options.mean.back() = 0.5;
    if (random.one_in(2)) options.crop = {random.between(1, 60), 4 * random.between(1, 15)};
    if (seed % 3 != 0)
      options.like = random.pick({PreprocessLike::torchvision, PreprocessLike::transformers});
    const Layout layout = (random.one_in(3) ? Layout::channels_last : Layout::contiguous)(
        random.pick({DType::f32, DType::f32, DType::f16}), preprocess_shape(images, options));
    const Tensor expected(layout, false);
    const Tensor found(layout, false);
    preprocess(images, expected.view(), options);
    on_gpu(gpu_for(seed),
           [&](gpu::Call& call) { gpu::run_preprocess(call, images, found.view(), options); });

    // The CPU may sum bytes to within half a level, except with Pillow's convention.
    const double bound = options.like && active_isa() != Isa::scalar ? 0 : 0.51 / 255 / 0.25 + 2e-3;
    const std::vector<double> wanted = values_of(expected.view());
    int64_t wrong = 0;
    for (size_t i = 0; const double value : values_of(found.view()))
      wrong += std::abs(value - wanted[i++]) <= bound ? 0 : 1;
    EXPECT_EQ(wrong, 0);
  }
}

TEST(CudaShuffle, WideTilesAndRaggedOnesCopyEveryBit) {
  int64_t wide = 0;
  for (int64_t seed = 0; seed < case_count(80) && !HasFailure(); ++seed) {
    Random random(seed);
    const ShuffleOptions options{random.between(2, 4),
                                 random.pick({ShuffleOrder::crd, ShuffleOrder::dcr}), 1};
    const Dims shape{
        random.between(1, 2), random.pick<int64_t>({1, 3, 16}) * options.factor * options.factor,
        random.between(1, 21), random.pick<int64_t>({1, 16, 16}) * random.between(1, 11), 1};
    const DType dtype = random.pick({DType::u8, DType::f16, DType::f32});
    const auto layout_of = seed % 2 == 0 ? Layout::contiguous : Layout::channels_last;
    const Tensor deep(layout_of(dtype, shape), false);
    const Tensor shuffled(layout_of(dtype, pixel_shuffle_shape(shape, options)), false);
    const Tensor back(deep.view().layout, false);
    deep.randomise(random);
    on_gpu(gpu_for(seed / 2), [&](gpu::Call& call) {
      gpu::run_shuffle(call, deep.view(), shuffled.view(), options, detail::Shuffling::to_pixels);
      call.finish();
      gpu::run_shuffle(call, shuffled.view(), back.view(), options, detail::Shuffling::to_channels);
    });
    const gpu::PlannedShuffle planned(
        {deep.view().layout, shuffled.view().layout, options, detail::Shuffling::to_pixels},
        {&gpu_for(0), 16});
    wide += contains(planned.explain(), "16 bytes an access") ? 1 : 0;
    EXPECT_TRUE(bytes_of(shuffled.view()) == shuffled_by_definition(deep.view(), options))
        << planned.explain();
    EXPECT_TRUE(bytes_of(back.view()) == bytes_of(deep.view())) << planned.explain();
  }
  EXPECT_GE(wide, case_count(80) / 2);
}

}  // namespace
}  // namespace bandloom::test
