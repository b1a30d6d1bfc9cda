#include <cstring>
#include <limits>

#include "problems.h"

namespace bandloom::test {
namespace {

class Shuffle : public OnEachIsa {};

TEST_P(Shuffle, RandomProblemsMatchTheDefinitionAndAreUndone) {
  for (int64_t seed = 0; seed < case_count(600); ++seed) {
    Random random(seed);
    const ShuffleOptions options{.factor = random.pick<int64_t>({1, 2, 2, 2, 3, 3, 4, 4, 5, 8}),
                                 .order = random.pick({ShuffleOrder::crd, ShuffleOrder::dcr}),
                                 .channel_axis = 1};
    const int64_t channels =
        random.pick<int64_t>({1, 1, 2, 3, 3, 5, 17, 70}) * options.factor * options.factor;
    const Dims shape{random.between(1, 2), channels, random.between(1, 4),
                     random.between(1, std::min<int64_t>(200, 20000 / channels)),
                     random.pick<int64_t>({1, 1, 1, 1, 1, 3})};
    const DType dtype = random.pick({DType::u8, DType::f16, DType::f32, DType::f64});
    const Tensor deep(random_layout(random, dtype, shape), random.one_in(2));
    const Dims wide_shape = pixel_shuffle_shape(shape, options);
    const Tensor wide(random.one_in(5) ? random_layout(random, dtype, wide_shape)
                                       : Layout::like(deep.view().layout, dtype, wide_shape),
                      random.one_in(2));
    const Tensor back(deep.view().layout, random.one_in(2));
    deep.randomise(random);
    pixel_shuffle(deep.view(), wide.view(), options);
    pixel_unshuffle(wide.view(), back.view(), options);
    SCOPED_TRACE(describe(deep.view().layout) + " to " + describe(wide.view().layout));
    ASSERT_TRUE(bytes_of(wide.view()) == shuffled_by_definition(deep.view(), options));
    ASSERT_TRUE(bytes_of(back.view()) == bytes_of(deep.view()));
    ASSERT_TRUE(wide.gaps_are_untouched() && back.gaps_are_untouched());
  }
}

// These are too large for the random problems to reach.
TEST_P(Shuffle, SmallPixelsArePermutedInWindows) {
  Random random(1);
  for (const auto& [channels, factor] : {std::pair{3, 2}, {3, 4}, {1, 5}}) {
    const ShuffleOptions options{.factor = factor, .channel_axis = 1};
    const Dims shape{1, int64_t{channels} * factor * factor, 150, 263, 1};
    const Tensor deep((channels > 1 ? Layout::channels_last : Layout::contiguous)(DType::u8, shape),
                      true);
    const Tensor wide(
        Layout::like(deep.view().layout, DType::u8, pixel_shuffle_shape(shape, options)), true);
    const Tensor back(deep.view().layout, true);
    deep.randomise(random);
    const ShufflePlan plan(deep.view().layout, wide.view().layout, options);
    EXPECT_TRUE(contains(plan.explain(), "permutes of windows"));
    plan.run(deep.view(), wide.view());
    pixel_unshuffle(wide.view(), back.view(), options);
    ASSERT_TRUE(bytes_of(wide.view()) == shuffled_by_definition(deep.view(), options));
    ASSERT_TRUE(bytes_of(back.view()) == bytes_of(deep.view()));
  }
}

TEST_P(Shuffle, StreamedOutputsHaveTheBitsOfCachedOnes) {
  Random random(2);
  for (const int64_t factor : {2, 3, 4}) {
    const ShuffleOptions options{.factor = factor, .channel_axis = 1};
    const Tensor one(Layout::contiguous(DType::f32, {1, factor * factor, 8, 64, 1}), true);
    one.randomise(random);
    const std::vector<std::byte> expected = shuffled_by_definition(one.view(), options);
    ConstView repeated = one.view();
    repeated.layout.shape[0] =
        std::min<int64_t>(cpu_info().l3_bytes, 64 << 20) / std::ssize(expected);
    repeated.layout.byte_strides[0] = 0;
    const Tensor wide(
        Layout::contiguous(DType::f32, pixel_shuffle_shape(repeated.layout.shape, options)), false);
    const ShufflePlan plan(repeated.layout, wide.view().layout, options);
    ASSERT_TRUE(contains(plan.explain(), "streamed"));
    plan.run(repeated, wide.view());
    for (int64_t i = 0; i < repeated.layout.shape[0]; ++i) {
      const auto* const data =
          static_cast<const std::byte*>(wide.view().data) + i * expected.size();
      ASSERT_EQ(std::memcmp(data, expected.data(), expected.size()), 0);
    }
  }
}

BANDLOOM_ON_EACH_ISA(Shuffle);

TEST(ShuffleShape, RefusesAChannelAxisThatLeavesNoHeightAndWidth) {
  using Limits = std::numeric_limits<int>;
  for (const int axis : {2, -2, -5, Limits::max(), Limits::min()}) {
    const ShuffleOptions options{.factor = 2, .channel_axis = axis};
    for (const auto shape_of : {pixel_shuffle_shape, pixel_unshuffle_shape})
      EXPECT_TRUE(contains(error_of([&] { shape_of({1, 4, 4, 4}, options); }), "from axis"));
  }
}

}  // namespace
}  // namespace bandloom::test
