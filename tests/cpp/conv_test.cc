#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/checks.h"
#include "core/element.h"
#include "problems.h"

namespace bandloom::test {
namespace {

class Conv : public OnEachIsa {};
BANDLOOM_ON_EACH_ISA(Conv);

// Winograd's share of the range of the sums.
double slack_of(const std::string& explanation, const std::vector<Sum>& sums) {
  if (!contains(explanation, "Winograd")) return 0;
  const auto [least, most] = std::ranges::minmax(sums, {}, &Sum::value);
  return 1e-5 * (most.value - least.value);
}

// The region is computed from a copy of just the input that it names.
void check_region(Random& random, const ConvPlan& plan, const ConstView& input,
                  const ConstView& whole, const std::optional<ConstView>& residual) {
  Region region;
  for (const int64_t size : whole.layout.shape) {
    const int64_t begin = random.one_in(2) ? 0 : random.between(0, size - 1);
    region.push_back({begin, random.one_in(2) ? size : random.between(begin + 1, size)});
  }
  SCOPED_TRACE(detail::concat("region ", region));
  const ConstView needed = input.slice(plan.input_region(region));
  const Tensor in(random_layout(random, needed.layout.dtype, needed.layout.shape),
                  random.one_in(2));
  const std::vector<std::byte> bytes = bytes_of(needed);
  const std::byte* next = bytes.data();
  for_each_element(in.view(), [&](std::byte* at) {
    std::memcpy(at, next, size_of(needed.layout.dtype));
    next += size_of(needed.layout.dtype);
  });
  const ConstView expected = whole.slice(region);
  const Tensor out(random_layout(random, whole.layout.dtype, expected.layout.shape), true);
  const Guarded workspace(plan.workspace_size(), true);
  plan.run_region(region, in.view(), out.view(), workspace.span(), default_executor(),
                  residual ? std::optional(residual->slice(region)) : std::nullopt);
  EXPECT_TRUE(bytes_of(out.view()) == bytes_of(expected));
  EXPECT_TRUE(out.gaps_are_untouched());
}

void check_layer(ConvProblem problem, Random& random, std::string& explanations) {
  ConvOptions& options = problem.options;
  const ProductTypes types = ProductTypes::random(random);
  options.epilogue = random_epilogue(random, types, problem.channels);
  options.max_workers = static_cast<int>(random.between(1, 4));
  const Dims shape = conv2d_shape(problem.input, problem.weight, options);
  const Tensor input(random_layout(random, types.a, problem.input), random.one_in(2));
  const Tensor weight(random_layout(random, types.b, problem.weight), random.one_in(2));
  const Tensor out(random_layout(random, types.out, shape), random.one_in(2));
  const View& x = input.view();
  fill(random, x);
  fill(random, weight.view());
  const RandomResidual residual(random, out.view());

  const ConvPlan plan =
      random.one_in(2) ? ConvPlan(x.layout, weight.view(), out.view().layout, options)
                       : ConvPlan(x.layout, PackedConv(weight.view()), out.view().layout, options);
  SCOPED_TRACE(detail::concat(describe(x.layout), " with ", problem.weight, " to ",
                              describe(out.view().layout), '\n', plan.explain()));
  explanations += plan.explain();
  const Guarded workspace(plan.workspace_size(), true);
  plan.run(x, out.view(), workspace.span(), default_executor(), residual.view());
  const std::vector<Sum> sums = reference(problem, x, weight.view(), shape);
  EXPECT_TRUE(agrees(out.view(), sums, options.epilogue, types.b == DType::i8, residual.values(),
                     slack_of(plan.explain(), sums)));
  EXPECT_TRUE(out.gaps_are_untouched());
  if (!sums.empty() && (!residual.view() || residual.view()->data != out.view().data)) {
    check_region(random, plan, x, out.view(), residual.view());
  }
}

// Rows of several tiles, which are read in place beside their padding if the layout allows.
TEST_P(Conv, DepthwiseAndNarrowLayersAgreeWithTheReference) {
  Random random(11);
  std::string explanations;
  for (int64_t i = 0; i < case_count(300) && !HasFailure(); ++i) {
    SCOPED_TRACE(i);
    const int64_t inputs = random.pick({3, 8, 11, 16, 21, 32});
    const bool is_depthwise = !random.one_in(4);
    const int64_t outputs = is_depthwise ? inputs : random.between(1, 16);
    const int64_t side = random.pick({3, 5, 7});
    const int64_t stride = random.between(1, 2);
    const int64_t padding = random.between(side / 2, side);
    ConvProblem problem{.input = {1, inputs, random.between(1, 6), random.between(1, 60)},
                        .weight = {outputs, is_depthwise ? 1 : inputs, side, side},
                        .channels = outputs,
                        .options = {}};
    problem.options.stride = {stride, stride};
    problem.options.padding_before = problem.options.padding_after = {padding, padding};
    problem.options.groups = is_depthwise ? inputs : 1;
    check_layer(problem, random, explanations);
  }
}

TEST_P(Conv, RandomLayersAndTheirRegionsAgreeWithTheReference) {
  Random random(3);
  std::string explanations;
  for (int64_t i = 0; i < case_count(700) && !HasFailure(); ++i) {
    SCOPED_TRACE(i);
    check_layer(random_conv_problem(random), random, explanations);
  }
  // A few cases need not meet every method.
  if (case_count(700) < 100) return;
  for (const char* method : {"direct", "inner products", "depthwise", "Winograd"}) {
    EXPECT_TRUE(contains(explanations, method));
  }
}

TEST_P(Conv, AnyCandidateAgreesWithTheReference) {
  std::string turned;
  for (int64_t seed = 0; seed < std::max<int64_t>(case_count(100), 50) && !HasFailure(); ++seed) {
    turned += with_random_picks(seed, [](Random& random) {
      std::string explanations;
      check_layer(random_conv_problem(random), random, explanations);
    });
  }
  for (const char* knob : {"method", "tiles across", "tiles down", "threads"})
    EXPECT_TRUE(contains(turned, knob));
}

TEST_P(Conv, ANanReachesOnlyTheOutputsThatCoverIt) {
  Random random(4);
  for (int64_t i = 0; i < case_count(200) && !HasFailure(); ++i) {
    ConvProblem problem = random_conv_problem(random);
    problem.options.winograd = false;
    const DType dtype = random.pick({DType::f32, DType::bf16});
    const Dims shape = conv2d_shape(problem.input, problem.weight, problem.options);
    const Tensor input(random_layout(random, dtype, problem.input), true);
    const Tensor weight(random_layout(random, dtype, problem.weight), true);
    const Tensor out(random_layout(random, dtype, shape), true);
    const int64_t count = input.view().layout.element_count();
    if (count == 0) continue;
    fill(random, input.view());
    fill(random, weight.view());
    int64_t to_go = random.between(0, count - 1);
    for_each_element(input.view(), [&](std::byte* at) {
      if (to_go-- == 0) detail::store_element(std::nan(""), at, dtype);
    });
    conv2d(input.view(), weight.view(), out.view(), problem.options);
    EXPECT_TRUE(std::ranges::equal(
        values_of(out.view()), reference(problem, input.view(), weight.view(), shape),
        [](double actual, const Sum& sum) { return std::isnan(actual) == std::isnan(sum.value); }))
        << "case " << i;
  }
}

TEST(ConvErrors, NameNullData) {
  std::vector<float> values(64);
  const Layout layout = Layout::contiguous(DType::f32, {1, 1, 1, 1});
  const View x{values.data(), layout};
  const View out{values.data() + 8, layout};
  const ConstView null{nullptr, layout};
  EXPECT_TRUE(contains(error_of([&] { conv2d(null, x, out); }), "x has a null data pointer"));
  EXPECT_TRUE(contains(error_of([&] { conv2d(x, null, out); }), "weight has a null data pointer"));
}

}  // namespace
}  // namespace bandloom::test
