// Loads a model, and plans and runs it if it is small.
#include <algorithm>
#include <deque>

#include "support.h"

void bandloom::fuzz::take(std::string_view input) {
  const Model model = Model::from_bytes(input);
  model.to_bytes();
  std::deque<Filled> tensors;
  std::vector<ConstView> inputs;
  for (const Port& port : model.inputs()) {
    Dims shape = port.shape.value_or(Dims{1, 3, kAnySize, kAnySize});
    if (!shape.empty() && shape[0] == kAnySize) shape[0] = 1;
    std::ranges::replace(shape, kAnySize, 1 + std::ssize(input) % 12);
    if (!is_small(shape)) return;
    inputs.push_back(tensors.emplace_back(Layout::contiguous(port.dtype, shape)).view);
  }
  const ModelPlan plan = model.plan(inputs);
  plan.explain();
  if (plan.workspace_size() > 1 << 22) return;
  std::vector<View> outputs;
  for (const Layout& layout : plan.outputs()) {
    if (!is_small(layout.shape)) return;
    outputs.push_back(tensors.emplace_back(layout).view);
  }
  model.run(inputs, outputs);
}
