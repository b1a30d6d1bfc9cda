// The public plans of products.
#include "bandloom/cuda.h"
#include "cuda/bound_plan.h"
#include "cuda/products/conv.h"
#include "cuda/products/matmul.h"
#include "cuda/products/sparse.h"
#include "ops/conv/problem.h"
#include "ops/matmul.h"
#include "ops/sparse/problem.h"

namespace bandloom::cuda {

using gpu::BoundPlan;
using gpu::Call;

size_t PlanBase::workspace_size() const {
  return bound_->outline.workspace_size;
}

std::string PlanBase::explain() const {
  return bound_->outline.explanation;
}

MatmulPlan::MatmulPlan(const Layout& a, const Layout& b, const Layout& output,
                       const MatmulOptions& options, int device) {
  const detail::MatmulProblem problem(a, b, false, output, options.epilogue);
  gpu::check_multiplies(a.dtype);
  const gpu::Gpu& gpu = gpu::Library::standard().gpu(device);
  const auto queue = [epilogue = gpu::KeptEpilogue(gpu, options.epilogue)](
                         Call& call, BoundPlan::Inputs in, BoundPlan::Outputs out,
                         const detail::Residual& residual) {
    queue_matmul(call, in[0], in[1], out[0], epilogue.finishing(call, residual));
  };
  bound_ = std::make_shared<const BoundPlan>(gpu, std::vector{a, b}, std::vector{output}, queue);
}

void MatmulPlan::run(const ConstView& a, const ConstView& b, const View& output,
                     std::span<std::byte> workspace, Stream stream,
                     const std::optional<ConstView>& residual) const {
  bound_->run(std::array{a, b}, {&output, 1}, workspace, stream, residual);
}

ConvPlan::ConvPlan(const Layout& input, const ConstView& weight, const Layout& output,
                   const ConvOptions& options, int device) {
  detail::check_weight(weight, 4, "weight");
  const detail::ConvProblem problem(input, weight.layout, output, options, options.epilogue);
  gpu::check_multiplies(input.dtype);
  const gpu::Gpu& gpu = gpu::Library::standard().gpu(device);
  const gpu::KeptConv conv(gpu, {input, weight.layout.shape, output, options}, input.dtype, weight,
                           options.epilogue);
  const auto queue = [conv](Call& call, BoundPlan::Inputs in, BoundPlan::Outputs out,
                            const detail::Residual& residual) {
    conv.queue(call, in[0], out[0], residual, {0, out[0].layout.shape[2]});
  };
  bound_ = std::make_shared<const BoundPlan>(gpu, std::vector{input}, std::vector{output}, queue);
}

void ConvPlan::run(const ConstView& input, const View& output, std::span<std::byte> workspace,
                   Stream stream, const std::optional<ConstView>& residual) const {
  bound_->run({&input, 1}, {&output, 1}, workspace, stream, residual);
}

SparseWeights::SparseWeights(const SparseMatrix& w)
    : weights_(std::make_shared<const gpu::SparseWeights>(w)) {}

SpmmPlan::SpmmPlan(const SparseWeights& w, const Layout& x, const Layout& y,
                   const SpmmOptions& options, int device) {
  const detail::SpmmProblem problem(storage_of(w.weights_->matrix()), x, y, options.epilogue,
                                    options.strategy);
  const gpu::Gpu& gpu = gpu::Library::standard().gpu(device);
  const auto queue = [weights = w.weights_, epilogue = gpu::KeptEpilogue(gpu, options.epilogue),
                      strategy = options.strategy](Call& call, BoundPlan::Inputs in,
                                                   BoundPlan::Outputs out,
                                                   const detail::Residual&) {
    queue_spmm(call, *weights, in[0], out[0], epilogue.finishing(call, {}), strategy);
  };
  bound_ = std::make_shared<const BoundPlan>(gpu, std::vector{x}, std::vector{y}, queue);
}

void SpmmPlan::run(const ConstView& x, const View& y, std::span<std::byte> workspace,
                   Stream stream) const {
  bound_->run({&x, 1}, {&y, 1}, workspace, stream, {});
}

}  // namespace bandloom::cuda
