// What a public plan of a product or a model holds: the layouts, and how to queue its launches.
#pragma once

#include <span>
#include <vector>

#include "core/choices.h"
#include "cuda/call.h"

namespace bandloom::gpu {

class BoundPlan {
 public:
  using Inputs = std::span<const InlineConstView>;
  using Outputs = std::span<const InlineView>;
  using Queue = std::function<void(Call&, Inputs, Outputs, const detail::Residual&)>;

  BoundPlan(const Gpu& gpu, std::vector<Layout> inputs, std::vector<Layout> outputs, Queue queue);

  void run(std::span<const ConstView> in, std::span<const View> out, std::span<std::byte> workspace,
           Stream stream, const std::optional<ConstView>& residual) const;

  const std::vector<Layout>& outputs() const { return outputs_; }

  Call::Outline outline;

 private:
  const Gpu& gpu_;
  std::vector<Layout> inputs_;
  std::vector<Layout> outputs_;
  Queue queue_;
  detail::Trial tuning_;  ///< which the workspace was sized for
};

/// It has the planned layout, and is aligned on that GPU.
void check_view(const Gpu& gpu, const ConstView& view, const InlineLayout& planned,
                std::string_view name);
void check_workspace(const Gpu& gpu, std::span<std::byte> workspace, size_t needed);

}  // namespace bandloom::gpu
