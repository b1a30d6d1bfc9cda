// The public functions and the plan.
#include "bandloom/matmul.h"
#include "core/checks.h"
#include "cpu/matmul/matmul.h"

namespace bandloom {

using detail::BoundMatmul;
using detail::InlineConstView;

MatmulPlan::MatmulPlan(const Layout& a, const Layout& b, const Layout& output,
                       const MatmulOptions& options)
    : bound_(std::make_shared<BoundMatmul>(a, InlineConstView(nullptr, b), output, options.epilogue,
                                           options.max_workers)) {}

MatmulPlan::MatmulPlan(const Layout& a, const PackedMatrix& b, const Layout& output,
                       const MatmulOptions& options)
    : bound_(std::make_shared<BoundMatmul>(a, panels_of(b), output, options.epilogue,
                                           options.max_workers)),
      b_(b) {}

size_t MatmulPlan::workspace_size() const {
  return bound_->workspace_size();
}

int MatmulPlan::max_workers() const {
  return bound_->max_workers();
}

std::string MatmulPlan::explain() const {
  return bound_->explain();
}

void MatmulPlan::run(const ConstView& a, const ConstView& b, const View& output,
                     std::span<std::byte> workspace, Executor& executor,
                     const std::optional<ConstView>& residual) const {
  if (b_) detail::fail("the plan has a packed b, and takes no other");
  bound_->run(a, InlineConstView(b), output, workspace, executor, residual);
}

void MatmulPlan::run(const ConstView& a, const View& output, std::span<std::byte> workspace,
                     Executor& executor, const std::optional<ConstView>& residual) const {
  if (!b_) detail::fail("the plan needs b");
  bound_->run(a, panels_of(*b_), output, workspace, executor, residual);
}

void matmul(const ConstView& a, const ConstView& b, const View& output,
            const MatmulOptions& options, const std::optional<ConstView>& residual) {
  detail::run_matmul(a, InlineConstView(b), output, options.epilogue, residual,
                     options.max_workers);
}

void matmul(const ConstView& a, const PackedMatrix& b, const View& output,
            const MatmulOptions& options, const std::optional<ConstView>& residual) {
  detail::run_matmul(a, panels_of(b), output, options.epilogue, residual, options.max_workers);
}

}  // namespace bandloom
