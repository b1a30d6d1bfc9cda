// The suite of every back end, on this one.
#include "back_end.h"
#include "cuda/products/conv.h"
#include "cuda/products/matmul.h"
#include "cuda/products/sparse.h"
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

gpu::Finishing finishing_of(const Epilogue& epilogue, const MaybeView& residual) {
  return {epilogue, residual ? detail::Residual(*residual) : std::nullopt};
}

void matmul_on_gpu(const ConstView& a, const ConstView& b, const View& out,
                   const MatmulOptions& options, const MaybeView& residual) {
  on_gpu(next_gpu(), [&](gpu::Call& call) {
    run_matmul(call, a, b, out, finishing_of(options.epilogue, residual));
  });
}

void conv_on_gpu(const ConstView& x, const ConstView& weight, const View& out,
                 const ConvOptions& options, const MaybeView& residual) {
  on_gpu(next_gpu(), [&](gpu::Call& call) {
    run_conv(call, x, weight, out, options, finishing_of(options.epilogue, residual));
  });
}

void spmm_on_gpu(const SparseMatrix& w, const ConstView& x, const View& y,
                 const SpmmOptions& options) {
  on_gpu(next_gpu(), [&](gpu::Call& call) {
    run_spmm(call, gpu::SparseWeights(w), x, y, {options.epilogue}, options.strategy);
  });
}

bool only_the_cpu_takes(const ConstView& view) {
  return view.layout.dtype == DType::f64 || view.layout.dtype == DType::i8 ||
         !has_aligned_elements(view);
}

constexpr BackEnd kCuda{"cuda",
                        resize_on_gpu<detail::Direction::forward>,
                        resize_on_gpu<detail::Direction::backward>,
                        shuffle_on_gpu<detail::Shuffling::to_pixels>,
                        shuffle_on_gpu<detail::Shuffling::to_channels>,
                        matmul_on_gpu,
                        conv_on_gpu,
                        spmm_on_gpu,
                        only_the_cpu_takes};

}  // namespace

INSTANTIATE_TEST_SUITE_P(Cuda, AnyBackEnd, ::testing::Values(&kCuda), name_of_back_end);

}  // namespace bandloom::test
