#include "cuda/bound_plan.h"

#include "core/view_lists.h"
#include "ops/epilogue.h"

namespace bandloom::gpu {

void check_view(const Gpu& gpu, const ConstView& view, const InlineLayout& planned,
                std::string_view name) {
  detail::check_planned(view.layout, planned, name);
  check_aligned(planned, view.data, name);
  if (planned.element_count() > 0) gpu.check_holds(view.data, name);
}

void check_workspace(const Gpu& gpu, std::span<std::byte> workspace, size_t needed) {
  if (workspace.size() < needed)
    fail("the workspace has ", workspace.size(), " bytes, but the plan needs ", needed);
  if (needed > 0) gpu.check_holds(workspace.data(), "the workspace");
}

BoundPlan::BoundPlan(const Gpu& gpu, std::vector<Layout> inputs, std::vector<Layout> outputs,
                     Queue queue)
    : gpu_(gpu),
      inputs_(std::move(inputs)),
      outputs_(std::move(outputs)),
      queue_(std::move(queue)) {
  outline = Call::outline(gpu, [&](Call& call) {
    std::vector<InlineConstView> in;
    std::vector<InlineView> out;
    in.reserve(inputs_.size());
    out.reserve(outputs_.size());
    for (const Layout& layout : inputs_) in.push_back(call.read({nullptr, layout}));
    for (const Layout& layout : outputs_) out.push_back(call.write({nullptr, layout}));
    queue_(call, in, out, {});
  });
}

void BoundPlan::run(std::span<const ConstView> in, std::span<const View> out,
                    std::span<std::byte> workspace, Stream stream,
                    const std::optional<ConstView>& residual) const {
  detail::check_views(inputs_, outputs_, in, out);
  for (size_t i = 0; i < in.size(); ++i) check_view(gpu_, in[i], inputs_[i], "an input");
  for (size_t i = 0; i < out.size(); ++i) check_view(gpu_, out[i], outputs_[i], "out");
  if (residual) {
    detail::check_residual(*residual, out[0]);
    check_view(gpu_, *residual, residual->layout, "residual");
  }
  check_workspace(gpu_, workspace, outline.workspace_size);
  const detail::Trial::Scope as_planned(tuning_);
  Call call(gpu_, stream, Call::carve(workspace));
  queue_(call, std::vector<InlineConstView>(in.begin(), in.end()),
         std::vector<InlineView>(out.begin(), out.end()),
         residual ? detail::Residual(*residual) : std::nullopt);
}

}  // namespace bandloom::gpu
