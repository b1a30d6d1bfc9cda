#include <algorithm>
#include <cmath>
#include <limits>

#include "core/element.h"
#include "problems.h"

namespace bandloom::test {
namespace {

class Spmm : public OnEachIsa {};
BANDLOOM_ON_EACH_ISA(Spmm);

DType random_type(Random& random) {
  return random.pick({DType::f32, DType::f16, DType::bf16});
}

// Returns the explanations of the matrix and of the plan.
std::string check_random_sparse_product(Random& random, int64_t m, int64_t n, int64_t k) {
  const DType dtype = random_type(random);
  const DType x_type = random.one_in(3) ? random_type(random) : dtype;
  const ProductTypes types{x_type, dtype, random.one_in(3) ? random_type(random) : x_type};
  const Tensor w(random_matrices_layout(random, dtype, {m, k}), random.one_in(2));
  const Tensor x(random_matrices_layout(random, x_type, {k, n}), random.one_in(2));
  const Tensor y(random_matrices_layout(random, types.out, {m, n}), random.one_in(2));
  fill(random, w.view());
  fill(random, x.view());
  thin_out(random, w.view());
  const SparseMatrix packed = SparseMatrix::from_dense(w.view());
  SpmmOptions options{random_epilogue(random, types, m),
                      static_cast<SpmmStrategy>(random.between(0, 3)),
                      static_cast<int>(random.between(1, 5))};

  const auto run = [&] {
    const SpmmPlan plan(packed, x.view().layout, y.view().layout, options);
    const Guarded workspace(plan.workspace_size(), true);
    std::ranges::fill(workspace.span(), Tensor::kGap);
    plan.run(x.view(), y.view(), workspace.span());
    return packed.explain() + '\n' + plan.explain();
  };
  const std::string explanation = run();
  SCOPED_TRACE(describe(x.view().layout) + " to " + describe(y.view().layout) + '\n' + explanation);
  EXPECT_TRUE(agrees(y.view(), reference(w.view(), x.view()), options.epilogue, false, {}));
  EXPECT_TRUE(y.gaps_are_untouched());
  if (options.max_workers > 1) {
    const std::vector<std::byte> shared = bytes_of(y.view());
    options.max_workers = 1;
    run();
    EXPECT_TRUE(bytes_of(y.view()) == shared) << "the bits depend on the threads";
  }
  const Tensor unpacked(random_layout(random, dtype, {m, k}), true);
  packed.to_dense(unpacked.view());
  EXPECT_TRUE(values_of(unpacked.view()) == values_of(w.view()));
  return explanation;
}

TEST_P(Spmm, RaggedSizesAgreeWithTheReference) {
  Random random(1);
  const auto size = [&] {
    return random.pick({random.between(0, 5), random.between(1, 20), random.between(1, 150),
                        16 * random.between(1, 8)});
  };
  for (int64_t i = 0; i < case_count(1500) && !HasFailure(); ++i) {
    const int64_t m = size();
    const int64_t n = size();
    check_random_sparse_product(random, m, n, size());
  }
}

TEST_P(Spmm, LongSidesCrossEveryKindOfBlock) {
  Random random(2);
  std::string explanations;
  for (int64_t i = 0; i < std::max<int64_t>(case_count(120), 100) && !HasFailure(); ++i) {
    const Dims most = random.pick<Dims>(
        {{2500, 20, 150}, {60, 150, 1500}, {30, 1200, 100}, {5, 5, 70000}, {700, 140, 200}});
    const int64_t m = random.between(most[0] / 2, most[0]);
    const int64_t n = random.between(1, most[1]);
    explanations += check_random_sparse_product(random, m, n, random.between(most[2] / 2, most[2]));
  }
  for (const char* path : {"bitmask", "2:4", "index_tiles", "by registers", "by dense_tiles",
                           "decodes tiles", "the stored entries"}) {
    EXPECT_TRUE(contains(explanations, path));
  }
}

TEST_P(Spmm, AnyCandidateAgreesWithTheReference) {
  std::string turned;
  for (int64_t seed = 0; seed < std::max<int64_t>(case_count(100), 50) && !HasFailure(); ++seed) {
    turned += with_random_picks(seed, [](Random& random) {
      const int64_t m = random.between(1, random.pick({20, 200}));
      const int64_t n = random.between(1, random.pick({8, 300}));
      check_random_sparse_product(random, m, n, random.between(1, random.pick({40, 700})));
    });
  }
  for (const char* knob : {"strategy", "threads"}) EXPECT_TRUE(contains(turned, knob));
}

TEST_P(Spmm, NonFiniteValuesDoNotPassZeros) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  Random random(3);
  for (int64_t i = 0; i < case_count(300); ++i) {
    const Dims sides{random.between(1, 60), random.between(1, 200), random.between(1, 70)};
    const DType dtype = random_type(random);
    const Tensor w(Layout::contiguous(dtype, {sides[0], sides[1]}), true);
    const Tensor x(random_matrices_layout(random, dtype, {sides[1], sides[2]}), true);
    const Tensor y(Layout::contiguous(DType::f32, {sides[0], sides[2]}), true);
    fill(random, w.view());
    fill(random, x.view());
    thin_out(random, w.view());
    for_each_element(x.view(), [&](std::byte* at) {
      if (!random.one_in(sides[1] * 3)) return;
      detail::store_element(random.pick({std::nan(""), kInfinity, -kInfinity}), at, dtype);
    });
    spmm(SparseMatrix::from_dense(w.view()), x.view(), y.view(),
         {.strategy = static_cast<SpmmStrategy>(random.between(0, 3))});
    const std::vector<double> actual = values_of(y.view());
    const std::vector<Sum> sums = reference(w.view(), x.view());
    for (size_t at = 0; at < sums.size(); ++at) {
      const double expected = sums[at].value;
      ASSERT_TRUE(std::isfinite(expected)
                      ? std::abs(actual[at] - expected) <= 1e-5 * sums[at].magnitude
                      : actual[at] == expected || (std::isnan(actual[at]) && std::isnan(expected)))
          << "case " << i << " gives " << actual[at] << ", not " << expected;
    }
  }
}

TEST(SpmmErrors, NameTheirCause) {
  std::vector<float> values(64, 1);
  const SparseMatrix w =
      SparseMatrix::from_dense({values.data(), Layout::contiguous(DType::f32, {2, 3})});
  const View x{values.data() + 16, Layout::contiguous(DType::f32, {3, 4})};
  const View y{values.data() + 32, Layout::contiguous(DType::f32, {2, 4})};
  EXPECT_TRUE(contains(error_of([&] { spmm(w, y, y); }), "x must be (3, N)"));
  EXPECT_TRUE(contains(error_of([&] { spmm(w, {nullptr, x.layout}, y); }), "null data pointer"));
  EXPECT_TRUE(contains(error_of([&] { spmm(w, x, {x.data, y.layout}); }), "overlaps x"));
  const SpmmPlan plan(w, x.layout, y.layout, {});
  EXPECT_TRUE(contains(error_of([&] { plan.run(x, y, {}); }), "workspace has 0 bytes"));
}

}  // namespace
}  // namespace bandloom::test
