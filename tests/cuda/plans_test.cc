// The public plans, on memory of the device.
#include "bandloom/cuda.h"
#include "on_gpu.h"

namespace bandloom::test {
namespace {

TEST(CudaPlans, TheSelfTestPasses) {
  for (size_t family = 0; const std::string& fault : gpu_for(0).faults()) {
    EXPECT_EQ(fault, "") << gpu::kFamilyNames[family++];
  }
}

TEST(CudaPlans, RunOnAStreamAndMayGoBeforeTheirWork) {
  Random random(0);
  const Problem problem{Layout::contiguous(DType::f16, {2, 5, 9, 12}),
                        Layout::contiguous(DType::f16, {2, 7, 20, 16}),
                        {.size = {7, 20, 16}}};
  const Tensor input(problem.input, false);
  const Tensor output(problem.output, false);
  const Tensor shuffled(Layout::contiguous(DType::f16, {2, 28, 10, 8}), false);
  input.randomise(random);
  on_gpu(gpu_for(0), [&](gpu::Call& call) {
    const View resized = call.write(output.view());
    const cuda::ResizePlan plan(problem.input, problem.output, problem.options);
    EXPECT_TRUE(contains(plan.explain(), "launch 2"));
    plan.run(call.read(input.view()), resized,
             {call.scratch(plan.workspace_size() + 1) + 1, plan.workspace_size()}, call.stream());
    cuda::ShufflePlan::unshuffle(problem.output, shuffled.view().layout, {})
        .run(resized, call.write(shuffled.view()), call.stream());
  });
  EXPECT_TRUE(matches_reference(problem, input.view(), output.view()));
  const Tensor expected(shuffled.view().layout, false);
  pixel_unshuffle(output.view(), expected.view(), {});
  EXPECT_TRUE(bytes_of(shuffled.view()) == bytes_of(expected.view()));
}

TEST(CudaPlans, TakeAddressesThatAreOnlyAlignedToTheirElements) {
  Random random(0);
  const Layout layout = Layout::contiguous(DType::f16, {1, 4, 8, 16});
  const Problem problem{layout,
                        Layout::contiguous(DType::f16, {1, 4, 16, 32}),
                        {.size = {16, 32}, .filter = Filter::nearest}};
  const Layout shuffled = Layout::contiguous(DType::f16, {1, 1, 16, 32});
  const Tensor storage(Layout::contiguous(DType::f16, {4096}), false);
  storage.randomise(random);
  const auto part = [](void* first, int64_t offset, const Layout& of) {
    return View{static_cast<uint16_t*>(first) + offset, of};
  };
  on_gpu(gpu_for(0), [&](gpu::Call& call) {
    void* const memory = call.write(storage.view()).data;
    call.gpu().device().copy(memory, storage.view().data, 2048, call.stream());
    cuda::ResizePlan(layout, problem.output, problem.options)
        .run(part(memory, 1, layout), part(memory, 1025, problem.output), {}, call.stream());
    cuda::ShufflePlan(layout, shuffled, {})
        .run(part(memory, 1, layout), part(memory, 3075, shuffled), call.stream());
  });
  void* const host = storage.view().data;
  EXPECT_TRUE(matches_reference(problem, part(host, 1, layout), part(host, 1025, problem.output)));
  const Tensor expected(shuffled, false);
  pixel_shuffle(part(host, 1, layout), expected.view(), {});
  EXPECT_TRUE(bytes_of(part(host, 3075, shuffled)) == bytes_of(expected.view()));
}

TEST(CudaPlans, PreprocessTakesMoreImagesThanOneLaunch) {
  Random random(0);
  const int64_t count = gpu::kMaxBatchImages + 3;
  const Tensor all(Layout::contiguous(DType::u8, {count, 3, 4}), false);
  all.randomise(random);
  const auto images_at = [&](const void* first) {
    std::vector<ConstView> images;
    images.reserve(count);
    for (int64_t i = 0; i < count; ++i)
      images.push_back(
          {static_cast<const uint8_t*>(first) + 12 * i, Layout::contiguous(DType::u8, {3, 4})});
    return images;
  };
  const PreprocessOptions options{
      .sizes = {{2, 2}}, .std = {1 / 255.0}, .like = PreprocessLike::torchvision};
  const Tensor expected(Layout::contiguous(DType::f32, {count, 1, 2, 2}), false);
  const Tensor found(expected.view().layout, false);
  preprocess(images_at(all.view().data), expected.view(), options);
  const cuda::PreprocessPlan plan(images_at(nullptr), found.view().layout, options);
  on_gpu(gpu_for(0), [&](gpu::Call& call) {
    plan.run(images_at(call.read(all.view()).data), call.write(found.view()), {}, call.stream());
  });
  EXPECT_TRUE(bytes_of(found.view()) == bytes_of(expected.view()));
}

TEST(CudaPlans, NameWhatIsWrong) {
  const Layout small = Layout::contiguous(DType::f32, {3, 4, 4});
  const Layout large = Layout::contiguous(DType::f32, {5, 8, 8});
  const ResizeOptions options{.size = {5, 8, 8}};
  const cuda::ResizePlan plan(small, large, options);
  const Tensor on_host(small, false);
  gpu::Call call(gpu_for(0));
  const View input{call.scratch(small.byte_count()), small};
  const View output{call.scratch(large.byte_count()), large};
  EXPECT_TRUE(contains(error_of([&] { plan.run(on_host.view(), output, {}, nullptr); }),
                       "the input is in the host's memory"));
  EXPECT_TRUE(contains(error_of([&] { plan.run(input, output, {}, nullptr); }),
                       "the workspace has 0 bytes"));
  EXPECT_TRUE(contains(error_of([&] { plan.run(output, input, {}, nullptr); }), "shape"));
  EXPECT_TRUE(contains(error_of<DeviceError>([&] { cuda::ResizePlan(small, large, options, 99); }),
                       "no CUDA device 99"));
  EXPECT_TRUE(contains(error_of<UnsupportedError>([&] {
                         cuda::ResizePlan(Layout::contiguous(DType::f64, small.shape), large,
                                          options);
                       }),
                       "float64"));
  EXPECT_TRUE(
      contains(error_of<TooLargeError>([&] { call.scratch(size_t{1} << 50); }), "too large"));
  if (cuda::device_count() < 2) return;
  EXPECT_TRUE(contains(
      error_of([&] { cuda::ResizePlan(small, large, options, 1).run(input, output, {}, nullptr); }),
      "is on CUDA device 0, but the plan is for CUDA device 1"));
}

}  // namespace
}  // namespace bandloom::test
