// The public classes, but for the reading of files.
#include "bandloom/model.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/scratch.h"
#include "graph/engine.h"

namespace bandloom {

ModelPlan::ModelPlan(std::shared_ptr<const graph::Program> program)
    : program_(std::move(program)) {}

const std::vector<Layout>& ModelPlan::outputs() const {
  return program_->outputs;
}

size_t ModelPlan::workspace_size() const {
  return program_->workspace_size();
}

int ModelPlan::max_workers() const {
  return program_->max_workers;
}

std::string ModelPlan::explain() const {
  return program_->explain();
}

void ModelPlan::run(std::span<const ConstView> inputs, std::span<const View> outputs,
                    std::span<std::byte> workspace, Executor& executor) const {
  program_->run(inputs, outputs, workspace, executor);
}

std::string ModelPlan::profile(std::span<const ConstView> inputs) const {
  constexpr int kRuns = 3;
  std::vector<graph::Constant> results(outputs().begin(), outputs().end());
  std::vector<View> views(results.size());
  std::ranges::transform(results, views.begin(), &graph::Constant::view);
  const Buffer workspace(workspace_size());
  std::vector<double> best(program_->stages.size(), std::numeric_limits<double>::infinity());
  for (int i = 0; i < kRuns; ++i) {
    std::vector<double> seconds(best.size());
    program_->run(inputs, views, workspace.span(), default_executor(), seconds);
    std::ranges::transform(best, seconds, best.begin(), std::ranges::min);
  }
  return program_->explain(best);
}

const std::vector<Port>& Model::inputs() const {
  return engine_->graph().input_ports;
}

const std::vector<Port>& Model::outputs() const {
  return engine_->graph().output_ports;
}

Precision Model::precision() const {
  return engine_->precision();
}

ModelPlan Model::plan(std::span<const ConstView> inputs) const {
  return ModelPlan(engine_->plan(inputs));
}

void Model::run(std::span<const ConstView> inputs, std::span<const View> outputs) const {
  const ModelPlan planned = plan(inputs);
  planned.run(inputs, outputs, detail::Scratch(planned.workspace_size()).span());
}

}  // namespace bandloom
