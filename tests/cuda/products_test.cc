// The products' fast paths, which need aligned operands, and their public plans.
#include <algorithm>

#include "bandloom/cuda.h"
#include "cuda/products/conv.h"
#include "cuda/products/matmul.h"
#include "cuda/products/sparse.h"
#include "on_gpu.h"
#include "problems.h"

namespace bandloom::test {
namespace {

// Its lines start on 16 bytes, although their length is ragged.
Layout padded_matrices(Random& random, DType dtype, const Dims& shape) {
  if (shape.size() < 2) return Layout::contiguous(dtype, shape);
  const size_t last = shape.size() - 1;
  const bool transposes = random.one_in(2);
  Dims stored = shape;
  if (transposes) std::swap(stored[last], stored[last - 1]);
  stored[last] = detail::round_up(std::max<int64_t>(stored[last], 1), 8);
  Layout layout = Layout::contiguous(dtype, stored);
  if (transposes) std::swap(layout.byte_strides[last], layout.byte_strides[last - 1]);
  layout.shape = shape;
  return layout;
}

Layout padded_pixels(DType dtype, const Dims& shape) {
  Layout layout = Layout::channels_last(
      dtype, {shape[0], detail::round_up(std::max<int64_t>(shape[1], 1), 8), shape[2], shape[3]});
  layout.shape = shape;
  return layout;
}

ProductTypes random_float_types(Random& random) {
  const DType dtype = random.pick({DType::f16, DType::f16, DType::bf16, DType::f32});
  return {dtype, dtype, random.one_in(3) ? DType::f32 : dtype};
}

std::span<std::byte> workspace_for(gpu::Call& call, const cuda::PlanBase& plan) {
  return {call.scratch(plan.workspace_size()), plan.workspace_size()};
}

TEST(CudaMatmul, RaggedTilesOfEverySizeAndSplitSums) {
  for (int64_t seed = 0; seed < case_count(40) && !HasFailure(); ++seed) {
    with_random_picks(seed, [&](Random& random) {
      const int64_t most = seed % 3 == 0 ? 40 : 200;
      const Dims sides{random.between(1, most), random.between(1, most),
                       seed % 3 == 0 ? random.between(1000, 2500) : random.between(1, 270)};
      const Shapes shapes = with_batch(random, sides[0], sides[1], sides[2]);
      const ProductTypes types = random_float_types(random);
      const Tensor a(padded_matrices(random, types.a, shapes.a), false);
      const Tensor b(padded_matrices(random, types.b, shapes.b), false);
      const Tensor out(padded_matrices(random, types.out, matmul_shape(shapes.a, shapes.b)), false);
      const Tensor residual(
          {types.a, out.view().layout.shape,
           padded_matrices(random, types.a, out.view().layout.shape).byte_strides},
          false);
      for (const Tensor* tensor : {&a, &b, &residual}) fill(random, tensor->view());
      const Epilogue epilogue = random_epilogue(random, types, shapes.n);
      const cuda::MatmulPlan plan(a.view().layout, b.view().layout, out.view().layout, {epilogue},
                                  gpu_for(seed).index());
      on_gpu(gpu_for(seed), [&](gpu::Call& call) {
        plan.run(call.read(a.view()), call.read(b.view()), call.write(out.view()),
                 workspace_for(call, plan), call.stream(), call.read(residual.view()));
      });
      EXPECT_TRUE(
          agrees(out.view(),
                 reference(shapes, a.view(), b.view(), out.view().layout.element_count(), epilogue),
                 epilogue, false, values_of(residual.view())))
          << plan.explain();
      EXPECT_TRUE(out.gaps_are_untouched());
      EXPECT_FALSE(contains(plan.explain(), "slow copies"));
    });
  }
}

TEST(CudaConv, ChannelsLastOnEitherUnit) {
  for (int64_t seed = 0; seed < case_count(80) && !HasFailure(); ++seed) {
    with_random_picks(seed + 500, [&](Random& random) {
      ConvProblem problem = random_conv_problem(random);
      const ProductTypes types = random_float_types(random);
      ConvOptions& options = problem.options;
      options.epilogue = random_epilogue(random, types, problem.channels);
      const Dims shape = conv2d_shape(problem.input, problem.weight, options);
      const Tensor x(padded_pixels(types.a, problem.input), false);
      const Tensor weight(Layout::contiguous(types.b, problem.weight), false);
      const Tensor out(padded_pixels(types.out, shape), false);
      const Tensor residual(padded_pixels(types.a, shape), false);
      for (const Tensor* tensor : {&x, &weight, &residual}) fill(random, tensor->view());
      const cuda::ConvPlan plan(x.view().layout, weight.view(), out.view().layout, options,
                                gpu_for(seed).index());
      on_gpu(gpu_for(seed), [&](gpu::Call& call) {
        plan.run(call.read(x.view()), call.write(out.view()), workspace_for(call, plan),
                 call.stream(), call.read(residual.view()));
      });
      EXPECT_TRUE(agrees(out.view(), reference(problem, x.view(), weight.view(), shape),
                         options.epilogue, false, values_of(residual.view())))
          << plan.explain();
      EXPECT_TRUE(out.gaps_are_untouched());
    });
  }
}

TEST(CudaSparse, EveryLayoutOnEveryKernelGivesTheSameBitsTwice) {
  std::string plans;
  for (int64_t seed = 0; seed < case_count(60) && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    const Dims sides{random.between(1, 300),
                     random.pick({random.between(1, 16), random.between(1, 80)}),
                     random.pick({random.between(1, 300), 4 * random.between(250, 500)})};
    const DType dtype = random.pick({DType::f16, DType::bf16});
    const Tensor w(Layout::contiguous(dtype, {sides[0], sides[2]}), false);
    const Tensor x(padded_matrices(random, dtype, {sides[2], sides[1]}), false);
    fill(random, w.view());
    fill(random, x.view());
    seed % 3 == 0 && sides[2] % 4 == 0 ? prune_two_of_four(w.view(), w.view())
                                       : thin_out(random, w.view());
    const Epilogue epilogue = random_epilogue(random, {dtype, dtype, dtype}, sides[0]);
    const cuda::SparseWeights weights(SparseMatrix::from_dense(w.view()));
    const std::vector<Sum> sums = reference(w.view(), x.view());
    for (const SpmmStrategy strategy : {SpmmStrategy::registers, SpmmStrategy::indices}) {
      const Tensor y(padded_matrices(random, dtype, {sides[0], sides[1]}), false);
      const Tensor again(y.view().layout, false);
      const cuda::SpmmPlan plan(weights, x.view().layout, y.view().layout, {epilogue, strategy},
                                gpu_for(seed / 2).index());
      on_gpu(gpu_for(seed / 2), [&](gpu::Call& call) {
        for (const Tensor* out : {&y, &again})
          plan.run(call.read(x.view()), call.write(out->view()), workspace_for(call, plan),
                   call.stream());
      });
      EXPECT_TRUE(agrees(y.view(), sums, epilogue, false, {})) << plan.explain();
      EXPECT_TRUE(y.gaps_are_untouched() && bytes_of(y.view()) == bytes_of(again.view()));
      plans += plan.explain();
    }
  }
  for (const char* kernel : {"2:4", "expanded in registers", "non-zeros alone", "split sums"}) {
    EXPECT_TRUE(case_count(60) < 60 || contains(plans, kernel)) << kernel;
  }
}

}  // namespace
}  // namespace bandloom::test
