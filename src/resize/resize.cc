#include "bandloom/resize.h"

#include "core/scratch.h"
#include "resize/plan_cache.h"

namespace bandloom {
namespace {

void run_cached(const ConstView& input, const View& output, const ResizeOptions& options,
                detail::Direction direction) {
  const ResizePlan plan = detail::cached_plan(input.layout, output.layout, options, direction);
  const detail::Scratch workspace(plan.workspace_size());
  plan.run(input, output, workspace.span());
}

}  // namespace

void resize(const ConstView& input, const View& output, const ResizeOptions& options) {
  run_cached(input, output, options, detail::Direction::forward);
}

void resize_backward(const ConstView& grad_output, const View& grad_input,
                     const ResizeOptions& options) {
  run_cached(grad_output, grad_input, options, detail::Direction::backward);
}

}  // namespace bandloom
