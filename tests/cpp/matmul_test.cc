#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>

#include "core/checks.h"
#include "core/element.h"
#include "problems.h"

namespace bandloom::test {
namespace {

class Matmul : public OnEachIsa {};
BANDLOOM_ON_EACH_ISA(Matmul);

// Returns the plan's explanation.
std::string check_random_product(Random& random, int64_t m, int64_t n, int64_t k) {
  const Shapes shapes = with_batch(random, m, n, k);
  const ProductTypes types = ProductTypes::random(random);
  const Tensor a(random_matrices_layout(random, types.a, shapes.a), random.one_in(2));
  const Tensor b(random_matrices_layout(random, types.b, shapes.b), random.one_in(2));
  const Tensor out(random_layout(random, types.out, matmul_shape(shapes.a, shapes.b)),
                   random.one_in(2));
  fill(random, a.view());
  fill(random, b.view());
  const RandomResidual residual(random, out.view());
  MatmulOptions options{random_epilogue(random, types, n), static_cast<int>(random.between(1, 5))};
  const bool packs = shapes.b.size() == 2 && random.one_in(3);

  std::string explanation;
  const auto run = [&] {
    const MatmulPlan plan =
        packs ? MatmulPlan(a.view().layout, PackedMatrix(b.view()), out.view().layout, options)
              : MatmulPlan(a.view().layout, b.view().layout, out.view().layout, options);
    const Guarded workspace(plan.workspace_size(), true);
    explanation = plan.explain();
    if (packs) {
      plan.run(a.view(), out.view(), workspace.span(), default_executor(), residual.view());
    } else {
      plan.run(a.view(), b.view(), out.view(), workspace.span(), default_executor(),
               residual.view());
    }
  };
  run();
  SCOPED_TRACE(describe(a.view().layout) + " times " + describe(b.view().layout) + " to " +
               describe(out.view().layout) + '\n' + explanation);
  const int64_t outputs = out.view().layout.element_count();
  EXPECT_TRUE(agrees(out.view(), reference(shapes, a.view(), b.view(), outputs, options.epilogue),
                     options.epilogue, types.b == DType::i8, residual.values()));
  EXPECT_TRUE(out.gaps_are_untouched());
  if (options.max_workers > 1 && (!residual.view() || residual.view()->data != out.view().data)) {
    const std::vector<std::byte> shared = bytes_of(out.view());
    options.max_workers = 1;
    run();
    EXPECT_TRUE(bytes_of(out.view()) == shared) << "the bits depend on the threads";
  }
  return explanation;
}

TEST_P(Matmul, RaggedSizesAgreeWithTheReference) {
  Random random(1);
  const auto size = [&] {
    return random.pick({random.between(0, 5), random.between(1, 20), random.between(1, 150),
                        16 * random.between(1, 5)});
  };
  for (int64_t i = 0; i < case_count(1500) && !HasFailure(); ++i) {
    const int64_t m = size();
    const int64_t n = size();
    check_random_product(random, m, n, size());
  }
}

TEST_P(Matmul, LongSidesCrossEveryKindOfBlock) {
  Random random(2);
  std::string explanations;
  for (int64_t i = 0; i < std::max<int64_t>(case_count(200), 150) && !HasFailure(); ++i) {
    const Dims most = random.pick<Dims>({{20, 600, 700},
                                         {70, 150, 2500},
                                         {2500, 30, 60},
                                         {8, 5000, 80},
                                         {3, 20, 20000},
                                         {70, 2500, 20},
                                         {300, 4, 1500}});
    const int64_t m = random.between(1, most[0]);
    const int64_t n = random.between(1, most[1]);
    explanations += check_random_product(random, m, n, random.between(most[2] / 2, most[2]));
  }
  for (const char* path : {"packed rows of a", "packed columns of b", "b: read in place",
                           "b: packed in blocks", "b: prepacked,"}) {
    EXPECT_TRUE(contains(explanations, path));
  }
}

TEST_P(Matmul, AnyCandidateAgreesWithTheReference) {
  std::string turned;
  for (int64_t seed = 0; seed < std::max<int64_t>(case_count(100), 50) && !HasFailure(); ++seed) {
    turned += with_random_picks(seed, [](Random& random) {
      const int64_t m = random.between(1, random.pick({20, 200}));
      const int64_t n = random.between(1, random.pick({8, 300}));
      check_random_product(random, m, n, random.between(1, random.pick({40, 700})));
    });
  }
  for (const char* knob : {"depth", "pack a", "pack b", "panels in a block", "tasks down"})
    EXPECT_TRUE(contains(turned, knob));
}

template <class T>
View view_of(std::vector<T>& values, DType dtype, const Dims& shape) {
  return {values.data(), Layout::contiguous(dtype, shape)};
}

TEST_P(Matmul, IntegerSumsAreExactUpToTheStatedDepth) {
  for (const int64_t depth : {2, 65793}) {
    for (const int8_t weight : {int8_t{127}, int8_t{-128}}) {
      std::vector<uint8_t> a(7 * depth, 255);
      std::vector<int8_t> b(depth * 5, weight);
      std::vector<int32_t> out(35);
      matmul(view_of(a, DType::u8, {7, depth}), view_of(b, DType::i8, {depth, 5}),
             view_of(out, DType::i32, {7, 5}));
      EXPECT_EQ(std::ranges::count(out, depth * 255 * weight), 35);
    }
  }
  EXPECT_TRUE(contains(error_of([] {
                         MatmulPlan(Layout::contiguous(DType::u8, {1, 65794}),
                                    Layout::contiguous(DType::i8, {65794, 1}),
                                    Layout::contiguous(DType::i32, {1, 1}), {});
                       }),
                       "the limit is 65793"));
}

std::vector<float> activated(std::vector<float> values, ActivationKind kind) {
  const int64_t count = std::ssize(values);
  std::vector<float> one{1};
  std::vector<float> out(count);
  matmul(view_of(one, DType::f32, {1, 1}), view_of(values, DType::f32, {1, count}),
         view_of(out, DType::f32, {1, count}), {{.activation = {kind}}});
  return out;
}

// The bounds are those in docs/matmul.md.
TEST_P(Matmul, ActivationsStayWithinTheirStatedErrors) {
  std::vector<float> inputs;
  const int64_t steps = case_count(400000);
  for (int64_t i = -steps; i <= steps; ++i) {
    const double share = static_cast<double>(i) / static_cast<double>(steps);
    inputs.push_back(static_cast<float>(10 * share));
    inputs.push_back(
        static_cast<float>(std::copysign(std::pow(1e60, std::abs(share) - 0.5), share)));
  }
  const std::map<ActivationKind, double> bounds{{ActivationKind::tanh, 2e-7},
                                                {ActivationKind::sigmoid, 2e-7},
                                                {ActivationKind::silu, 3e-7},
                                                {ActivationKind::gelu, 3e-7},
                                                {ActivationKind::gelu_tanh, 3e-7}};
  for (const auto& [kind, bound] : bounds) {
    const std::vector<float> out = activated(inputs, kind);
    double worst = 0;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const double exact = activate({kind}, 0, inputs[i]);
      const double error = std::abs(out[i] - exact) / std::max(std::abs(exact), 1.0);
      if (!(error <= worst)) worst = std::isnan(error) ? 1 : error;
    }
    RecordProperty(std::string(name_of(kind)), detail::concat(worst));
    EXPECT_LE(worst, bound) << name_of(kind);
  }
}

TEST_P(Matmul, ActivationsKeepNanAndTakeInfinity) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  using enum ActivationKind;
  for (const ActivationKind kind : {relu, leaky_relu, tanh, sigmoid, silu, gelu, gelu_tanh}) {
    const std::vector<float> out = activated({std::nanf(""), kInfinity, -kInfinity}, kind);
    EXPECT_TRUE(std::isnan(out[0])) << name_of(kind);
    EXPECT_EQ(out[1], activate({kind}, 0, kInfinity)) << name_of(kind);
    const double lowest = activate({kind}, 0, -kInfinity);
    EXPECT_TRUE(out[2] == lowest || (std::isnan(lowest) && std::isnan(out[2]))) << name_of(kind);
  }
}

TEST_P(Matmul, WidensEveryHalf) {
  std::vector<uint16_t> halves(1 << 16);
  std::iota(halves.begin(), halves.end(), 0);
  const uint16_t one = 0x3C00;
  std::vector<float> products(halves.size());
  matmul({&one, Layout::contiguous(DType::f16, {1, 1})},
         {halves.data(), Layout::contiguous(DType::f16, {1, 1 << 16})},
         {products.data(), Layout::contiguous(DType::f32, {1, 1 << 16})});
  for (const uint16_t bits : halves) {
    const double value = detail::load_element(&bits, DType::f16);
    ASSERT_TRUE(std::isnan(value) ? std::isnan(products[bits]) : products[bits] == value) << bits;
  }
}

TEST(MatmulErrors, NameTheirCause) {
  std::vector<float> values(64);
  const View a = view_of(values, DType::f32, {2, 3});
  const View b{values.data() + 16, Layout::contiguous(DType::f32, {3, 4})};
  const View out{values.data() + 32, Layout::contiguous(DType::f32, {2, 4})};
  const ConstView null{nullptr, b.layout};
  EXPECT_TRUE(contains(error_of([&] { matmul(a, null, out); }), "b has a null data pointer"));
  EXPECT_TRUE(contains(error_of([&] { const PackedMatrix packed(null); }), "null data pointer"));
  EXPECT_TRUE(contains(error_of([&] { matmul(a, b, {nullptr, out.layout}); }), "null data"));
  EXPECT_TRUE(contains(error_of([&] { matmul(a, b, {b.data, out.layout}); }), "overlaps b"));
  const MatmulPlan plan(a.layout, b.layout, out.layout, {});
  EXPECT_TRUE(contains(error_of([&] { plan.run(a, b, out, {}); }), "workspace has 0 bytes"));
  EXPECT_TRUE(contains(error_of([&] { plan.run(a, out, {}); }), "needs b"));
}

TEST(MatmulWorkspace, StaysUnder100MibAtAnyNumberOfThreads) {
  const Layout square = Layout::contiguous(DType::f16, {10240, 10240});
  for (const int workers : {1, 2, 8, 16, 32, 64}) {
    EXPECT_LT(MatmulPlan(square, square, square, {.max_workers = workers}).workspace_size(),
              100U << 20);
  }
}

}  // namespace
}  // namespace bandloom::test
