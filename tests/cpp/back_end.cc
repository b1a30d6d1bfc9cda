#include "back_end.h"

#include <algorithm>

#include "problems.h"
#include "resize_reference.h"

namespace bandloom::test {

void AnyBackEnd::for_each_seed(const std::function<void(Random&)>& check) {
  for (int64_t seed = 0; seed < case_count(200) && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    check(random);
  }
}

bool AnyBackEnd::takes(std::initializer_list<MaybeView> operands,
                       const std::function<void()>& call) {
  try {
    call();
    return true;
  } catch (const UnsupportedError& error) {
    const auto is_the_cause = [](const MaybeView& operand) {
      return operand && GetParam()->may_refuse != nullptr && GetParam()->may_refuse(*operand);
    };
    EXPECT_TRUE(std::ranges::any_of(operands, is_the_cause)) << error.what();
    return false;
  }
}

namespace {

TEST_P(AnyBackEnd, Resizes) {
  for_each_seed([](Random& random) {
    const Problem problem = random_problem(random);
    const Tensor input(problem.input, true);
    const Tensor output(problem.output, true);
    input.randomise(random);
    const auto run = problem.backward ? GetParam()->resize_backward : GetParam()->resize;
    if (!takes({input.view(), output.view()},
               [&] { run(input.view(), output.view(), problem.options); }))
      return;
    EXPECT_TRUE(matches_reference(problem, input.view(), output.view()));
    EXPECT_TRUE(output.gaps_are_untouched());
  });
}

TEST_P(AnyBackEnd, Shuffles) {
  for_each_seed([](Random& random) {
    const ShuffleOptions options{random.between(1, 4),
                                 random.pick({ShuffleOrder::crd, ShuffleOrder::dcr}), 1};
    const Dims shape{random.between(1, 2), random.between(1, 5) * options.factor * options.factor,
                     random.between(1, 9), random.between(1, 70), 1};
    const DType dtype = random.pick({DType::u8, DType::f16, DType::f32, DType::f64});
    const Tensor deep(random_layout(random, dtype, shape), true);
    const Tensor wide(random_layout(random, dtype, pixel_shuffle_shape(shape, options)), true);
    const Tensor back(random_layout(random, dtype, shape), true);
    deep.randomise(random);
    GetParam()->pixel_shuffle(deep.view(), wide.view(), options);
    GetParam()->pixel_unshuffle(wide.view(), back.view(), options);
    EXPECT_TRUE(bytes_of(wide.view()) == shuffled_by_definition(deep.view(), options));
    EXPECT_TRUE(bytes_of(back.view()) == bytes_of(deep.view()));
    EXPECT_TRUE(wide.gaps_are_untouched() && back.gaps_are_untouched());
  });
}

TEST_P(AnyBackEnd, Multiplies) {
  for_each_seed([](Random& random) {
    const Dims sides{random.between(0, 70), random.between(0, 70), random.between(0, 150)};
    const Shapes shapes = with_batch(random, sides[0], sides[1], sides[2]);
    const ProductTypes types = ProductTypes::random(random);
    const Tensor a(random_matrices_layout(random, types.a, shapes.a), true);
    const Tensor b(random_matrices_layout(random, types.b, shapes.b), true);
    const Tensor out(random_layout(random, types.out, matmul_shape(shapes.a, shapes.b)), true);
    fill(random, a.view());
    fill(random, b.view());
    const RandomResidual residual(random, out.view());
    const Epilogue epilogue = random_epilogue(random, types, shapes.n);
    if (!takes({a.view(), b.view(), out.view(), residual.view()}, [&] {
          GetParam()->matmul(a.view(), b.view(), out.view(), {epilogue}, residual.view());
        }))
      return;
    EXPECT_TRUE(
        agrees(out.view(),
               reference(shapes, a.view(), b.view(), out.view().layout.element_count(), epilogue),
               epilogue, types.b == DType::i8, residual.values()));
    EXPECT_TRUE(out.gaps_are_untouched());
  });
}

TEST_P(AnyBackEnd, Convolves) {
  for_each_seed([](Random& random) {
    ConvProblem problem = random_conv_problem(random);
    const ProductTypes types = ProductTypes::random(random);
    ConvOptions& options = problem.options;
    options.epilogue = random_epilogue(random, types, problem.channels);
    options.winograd = false;
    const Dims shape = conv2d_shape(problem.input, problem.weight, options);
    const Tensor x(random_layout(random, types.a, problem.input), true);
    const Tensor weight(random_layout(random, types.b, problem.weight), true);
    const Tensor out(random_layout(random, types.out, shape), true);
    fill(random, x.view());
    fill(random, weight.view());
    const RandomResidual residual(random, out.view());
    if (!takes({x.view(), weight.view(), out.view(), residual.view()}, [&] {
          GetParam()->conv2d(x.view(), weight.view(), out.view(), options, residual.view());
        }))
      return;
    EXPECT_TRUE(agrees(out.view(), reference(problem, x.view(), weight.view(), shape),
                       options.epilogue, types.b == DType::i8, residual.values()));
    EXPECT_TRUE(out.gaps_are_untouched());
  });
}

TEST_P(AnyBackEnd, MultipliesSparseMatrices) {
  for_each_seed([](Random& random) {
    const Dims sides{random.between(0, 100), random.between(0, 70), random.between(0, 200)};
    const DType dtype = random.pick({DType::f32, DType::f16, DType::bf16});
    const Tensor w(Layout::contiguous(dtype, {sides[0], sides[2]}), true);
    const Tensor x(random_matrices_layout(random, dtype, {sides[2], sides[1]}), true);
    const Tensor y(random_matrices_layout(random, dtype, {sides[0], sides[1]}), true);
    fill(random, w.view());
    fill(random, x.view());
    thin_out(random, w.view());
    const Epilogue epilogue = random_epilogue(random, {dtype, dtype, dtype}, sides[0]);
    if (!takes({x.view(), y.view()}, [&] {
          GetParam()->spmm(SparseMatrix::from_dense(w.view()), x.view(), y.view(), {epilogue});
        }))
      return;
    EXPECT_TRUE(agrees(y.view(), reference(w.view(), x.view()), epilogue, false, {}));
    EXPECT_TRUE(y.gaps_are_untouched());
  });
}

}  // namespace
}  // namespace bandloom::test
