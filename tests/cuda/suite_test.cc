// The suite of every back end, on this one.
#include "back_end.h"
#include "cuda/resize/resize.h"
#include "cuda/shuffle.h"
#include "on_gpu.h"

namespace bandloom::test {
namespace {

const gpu::Gpu& next_gpu() {
  static int64_t calls = 0;
  return gpu_for(calls++);
}

template <detail::Direction kDirection>
void resize_on_gpu(const ConstView& input, const View& output, const ResizeOptions& options) {
  on_gpu(next_gpu(),
         [&](gpu::Call& call) { gpu::run_resize(call, input, output, options, kDirection); });
}

template <detail::Shuffling kDirection>
void shuffle_on_gpu(const ConstView& input, const View& output, const ShuffleOptions& options) {
  on_gpu(next_gpu(),
         [&](gpu::Call& call) { gpu::run_shuffle(call, input, output, options, kDirection); });
}

bool only_the_cpu_takes(const ConstView& view) {
  return view.layout.dtype == DType::f64 || !has_aligned_elements(view);
}

constexpr BackEnd kCuda{"cuda",
                        resize_on_gpu<detail::Direction::forward>,
                        resize_on_gpu<detail::Direction::backward>,
                        shuffle_on_gpu<detail::Shuffling::to_pixels>,
                        shuffle_on_gpu<detail::Shuffling::to_channels>,
                        nullptr,
                        nullptr,
                        nullptr,
                        only_the_cpu_takes};

}  // namespace

INSTANTIATE_TEST_SUITE_P(Cuda, AnyBackEnd, ::testing::Values(&kCuda), name_of_back_end);

}  // namespace bandloom::test
