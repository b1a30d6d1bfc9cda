// The public plan of a model on a GPU.
#include "bandloom/cuda.h"
#include "cuda/bound_plan.h"
#include "graph/engine.h"

namespace bandloom::cuda {

ModelPlan::ModelPlan(const Model& model, const std::vector<Layout>& inputs, int device) {
  const gpu::Gpu& gpu = gpu::Library::standard().gpu(device);
  std::vector<ConstView> views;
  views.reserve(inputs.size());
  for (const Layout& layout : inputs) views.push_back({nullptr, layout});
  const auto program = engine_of(model).plan_on(gpu, views);
  program->size_rules->warn(program->model_shapes);
  const auto queue = [program](gpu::Call& call, gpu::BoundPlan::Inputs in,
                               gpu::BoundPlan::Outputs out,
                               const detail::Residual&) { program->queue(call, in, out); };
  bound_ = std::make_shared<const gpu::BoundPlan>(gpu, inputs, program->outputs, queue);
}

const std::vector<Layout>& ModelPlan::outputs() const {
  return bound_->outputs();
}

void ModelPlan::run(std::span<const ConstView> inputs, std::span<const View> outputs,
                    std::span<std::byte> workspace, Stream stream) const {
  bound_->run(inputs, outputs, workspace, stream, {});
}

}  // namespace bandloom::cuda
