// The public plans.
#include "ascend/planners.h"
#include "bandloom/ascend.h"

namespace bandloom::ascend {
namespace {

Npu current_npu() {
  return Npu(Npu::standard_library());
}

}  // namespace

Plan::Plan(Program program) : program_(std::make_shared<const Program>(std::move(program))) {}

Plan Plan::resize(const Layout& input, const Layout& output, const ResizeOptions& options) {
  return Plan(plan_resize(
      current_npu(), detail::ResizeProblem({input, output, options, detail::Direction::forward})));
}

Plan Plan::resize_backward(const Layout& grad_output, const Layout& grad_input,
                           const ResizeOptions& options) {
  return Plan(plan_resize(current_npu(), detail::ResizeProblem({grad_output, grad_input, options,
                                                                detail::Direction::backward})));
}

Plan Plan::pixel_shuffle(const Layout& input, const Layout& output, const ShuffleOptions& options) {
  return Plan(plan_shuffle(current_npu(), {input, output, options, detail::Shuffling::to_pixels}));
}

Plan Plan::pixel_unshuffle(const Layout& input, const Layout& output,
                           const ShuffleOptions& options) {
  return Plan(
      plan_shuffle(current_npu(), {input, output, options, detail::Shuffling::to_channels}));
}

Plan Plan::matmul(const Layout& a, const Layout& b, const Layout& output,
                  const MatmulOptions& options) {
  return Plan(plan_matmul(current_npu(), a, b, output, options.epilogue));
}

Plan Plan::spmm(const SparseMatrix& w, const Layout& x, const Layout& y,
                const SpmmOptions& options) {
  return Plan(plan_spmm(current_npu(), w, x, y, options.epilogue));
}

size_t Plan::workspace_size() const {
  return program_->workspace_size();
}

std::string Plan::explain() const {
  return program_->explain();
}

void Plan::run(std::span<const ConstView> inputs, const View& output,
               std::span<std::byte> workspace, Stream stream) const {
  program_->run(inputs, output, workspace, stream);
}

}  // namespace bandloom::ascend
