// The public function and the plan.
#include "bandloom/sparse.h"
#include "cpu/sparse/spmm.h"

namespace bandloom {

SpmmPlan::SpmmPlan(const SparseMatrix& w, const Layout& x, const Layout& y,
                   const SpmmOptions& options)
    : bound_(std::make_shared<detail::BoundSpmm>(w, x, y, options.epilogue, options.strategy,
                                                 options.max_workers)) {}

size_t SpmmPlan::workspace_size() const {
  return bound_->workspace_size();
}

int SpmmPlan::max_workers() const {
  return bound_->max_workers();
}

std::string SpmmPlan::explain() const {
  return bound_->explain();
}

void SpmmPlan::run(const ConstView& x, const View& y, std::span<std::byte> workspace,
                   Executor& executor) const {
  bound_->run(x, y, workspace, executor);
}

void spmm(const SparseMatrix& w, const ConstView& x, const View& y, const SpmmOptions& options) {
  detail::run_spmm(storage_of(w), x, y, options.epilogue, options.strategy, options.max_workers);
}

}  // namespace bandloom
