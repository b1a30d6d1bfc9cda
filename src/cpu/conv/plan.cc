// The public functions and the plan.
#include "bandloom/conv.h"
#include "cpu/conv/conv.h"

namespace bandloom {
namespace detail {

struct BoundConv {
  BoundConv(const Layout& input, const ConvWeight& weight, const Layout& output,
            const ConvOptions& options)
      : program({input, weight.view.layout, output, options, options.epilogue},
                Machine(options.max_workers)),
        memory(weight.binding_bytes(program)),
        operands(bind_conv(program, weight, options.epilogue, memory.data(),
                           Buffer(weight.store == nullptr ? program.packing_bytes : 0).data())) {}

  // The views have the shapes of the boxes.
  void run(const Box& from, const Box& to, const InlineConstView& input, const InlineView& output,
           std::span<std::byte> workspace, Executor& executor, const Residual& residual) const {
    const auto shape_of = [](const Box& box) {
      return Shape{box[0].size(), box[1].size(), box[2].size(), box[3].size()};
    };
    check_matches(input.layout, program.problem.input.dtype, shape_of(from), "x");
    check_matches(output.layout, program.problem.output.dtype, shape_of(to), "out");
    run_bound_conv(program, operands, {input, output, residual, from, to}, workspace, executor);
  }

  Box box_of(const Region& region) const {
    check_region(region, program.problem.output.shape);
    return {region[0], region[1], region[2], region[3]};
  }

  ConvProgram program;
  Buffer memory;
  const ConvOperands* operands;
};

}  // namespace detail

using detail::InlineConstView;

ConvPlan::ConvPlan(const Layout& input, const ConstView& weight, const Layout& output,
                   const ConvOptions& options)
    : bound_(std::make_shared<detail::BoundConv>(input, InlineConstView(weight), output, options)) {
}

ConvPlan::ConvPlan(const Layout& input, const PackedConv& weight, const Layout& output,
                   const ConvOptions& options)
    : bound_(std::make_shared<detail::BoundConv>(input, store_of(weight), output, options)),
      weight_(weight) {}

size_t ConvPlan::workspace_size() const {
  return workspace_of(bound_->program);
}

int ConvPlan::max_workers() const {
  return bound_->program.workers;
}

std::string ConvPlan::explain() const {
  return detail::explain(bound_->program);
}

void ConvPlan::run(const ConstView& input, const View& output, std::span<std::byte> workspace,
                   Executor& executor, const std::optional<ConstView>& residual) const {
  const detail::ConvProblem& problem = bound_->program.problem;
  bound_->run(whole_box(problem.input.shape), whole_box(problem.output.shape), input, output,
              workspace, executor, residual);
}

Region ConvPlan::input_region(const Region& output_region) const {
  const detail::Box box = sources_of(bound_->program, bound_->box_of(output_region));
  return {box.begin(), box.end()};
}

void ConvPlan::run_region(const Region& output_region, const ConstView& input, const View& output,
                          std::span<std::byte> workspace, Executor& executor,
                          const std::optional<ConstView>& residual) const {
  const detail::Box to = bound_->box_of(output_region);
  bound_->run(sources_of(bound_->program, to), to, input, output, workspace, executor, residual);
}

void conv2d(const ConstView& input, const ConstView& weight, const View& output,
            const ConvOptions& options, const std::optional<ConstView>& residual) {
  detail::run_conv(input, InlineConstView(weight), output, options, options.epilogue, residual,
                   options.max_workers);
}

void conv2d(const ConstView& input, const PackedConv& weight, const View& output,
            const ConvOptions& options, const std::optional<ConstView>& residual) {
  detail::run_conv(input, store_of(weight), output, options, options.epilogue, residual,
                   options.max_workers);
}

}  // namespace bandloom
