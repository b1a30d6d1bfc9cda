// The public plans, on memory of the device that BANDLOOM_ASCEND_LIBRARY names.
#include <algorithm>
#include <deque>

#include "ascend/npu.h"
#include "bandloom/ascend.h"
#include "support.h"

namespace bandloom::test {

// That suite draws too much that an NPU refuses; test_numbers.py runs the one in Python.
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(AnyBackEnd);

namespace {

using ascend::Npu;
using ascend::Plan;

// The workspace ends in a margin that must stay as it is.
std::vector<double> result_of(const Plan& plan, const std::vector<ConstView>& inputs,
                              const Layout& layout) {
  const Npu npu(Npu::standard_library());
  std::vector<Npu::Memory> copies;
  std::vector<ConstView> views;
  for (const ConstView& input : inputs) {
    copies.push_back(npu.upload(input.data, bytes_of(input).size()));
    views.push_back({copies.back().get(), input.layout});
  }
  const Tensor result(layout, true);
  const size_t size = bytes_of(result.view()).size();
  const Npu::Memory output = npu.allocate(size);
  const std::vector<std::byte> marks(plan.workspace_size() + 4096, std::byte{7});
  const Npu::Memory workspace = npu.upload(marks.data(), marks.size());
  plan.run(views, {output.get(), layout}, {workspace.get(), plan.workspace_size()}, nullptr);
  EXPECT_EQ(npu.driver().wait(nullptr), 0);
  std::vector<std::byte> margin(4096);
  EXPECT_EQ(npu.driver().download(margin.data(), workspace.get() + plan.workspace_size(), 4096), 0);
  EXPECT_TRUE(std::equal(margin.begin(), margin.end(), marks.begin()));
  EXPECT_EQ(npu.driver().download(result.view().data, output.get(), size), 0);
  return values_of(result.view());
}

struct AscendPlans : ::testing::Test {
  const Tensor& floats(const Dims& shape) {
    const Tensor& tensor = tensors.emplace_back(Layout::contiguous(DType::f32, shape), true);
    tensor.randomise(random);
    return tensor;
  }

  static void expect_near(const std::vector<double>& found, const View& expected) {
    const std::vector<double> wanted = values_of(expected);
    ASSERT_EQ(found.size(), wanted.size());
    for (size_t i = 0; i < found.size(); ++i) ASSERT_NEAR(found[i], wanted[i], 1e-3) << i;
  }

  Random random{0};
  std::deque<Tensor> tensors;
};

TEST_F(AscendPlans, ResizeAndItsGradient) {
  const View small = floats({2, 3, 50, 70}).view();
  const View large = floats({2, 3, 131, 150}).view();
  const ResizeOptions options{.size = {131, 150}, .filter = Filter::cubic};
  resize(small, large, options);
  expect_near(result_of(Plan::resize(small.layout, large.layout, options), {small}, large.layout),
              large);
  resize_backward(large, small, options);
  expect_near(
      result_of(Plan::resize_backward(large.layout, small.layout, options), {large}, small.layout),
      small);
}

TEST_F(AscendPlans, ShuffleBothWays) {
  const View deep = floats({1, 8, 5, 7}).view();
  const View wide = floats({1, 2, 10, 14}).view();
  pixel_shuffle(deep, wide, {});
  EXPECT_EQ(result_of(Plan::pixel_shuffle(deep.layout, wide.layout, {}), {deep}, wide.layout),
            values_of(wide));
  EXPECT_EQ(result_of(Plan::pixel_unshuffle(wide.layout, deep.layout, {}), {wide}, deep.layout),
            values_of(deep));
}

TEST_F(AscendPlans, DenseAndSparseProducts) {
  const View a = floats({130, 70}).view();
  const View b = floats({70, 140}).view();
  const View product = floats({130, 140}).view();
  MatmulOptions options;
  options.epilogue.activation = {ActivationKind::relu};
  matmul(a, b, product, options);
  expect_near(
      result_of(Plan::matmul(a.layout, b.layout, product.layout, options), {a, b}, product.layout),
      product);
  const SparseMatrix w = SparseMatrix::from_dense(a);
  const Plan sparse = Plan::spmm(w, b.layout, product.layout, {.epilogue = options.epilogue});
  expect_near(result_of(sparse, {b}, product.layout), product);
}

TEST_F(AscendPlans, NameWhatIsWrong) {
  const View x = floats({1, 4, 8, 8}).view();
  const View y = floats({1, 4, 9, 9}).view();
  const Plan plan = Plan::resize(x.layout, y.layout, {.size = {9, 9}});
  const std::vector<ConstView> inputs{x};
  EXPECT_TRUE(contains(error_of([&] { plan.run(inputs, y, {}, nullptr); }), "the plan needs"));
  EXPECT_TRUE(contains(error_of([&] { plan.run({}, y, {}, nullptr); }), "1 inputs"));
  Layout gapped = x.layout;
  gapped.byte_strides[1] *= 2;
  EXPECT_TRUE(contains(
      error_of<UnsupportedError>([&] { Plan::resize(gapped, y.layout, {.size = {9, 9}}); }),
      "contiguous"));
}

}  // namespace
}  // namespace bandloom::test
