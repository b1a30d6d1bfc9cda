#include "graph/engine.h"

#include <algorithm>
#include <utility>

#include "core/context.h"
#include "core/scratch.h"
#include "cpu/plan_cache.h"
#include "graph/ops/operator.h"
#include "graph/passes/passes.h"
#include "graph/sizes/free_sizes.h"

namespace bandloom::graph {
namespace {

constexpr size_t kMaxPlans = 32;

// With all that it was made for.
struct KeptPlan {
  detail::Machine machine;
  std::string deciding_values;
  Program program;
};

struct KeptGpuPlan {
  gpu::Target target;
  GpuProgram program;
};

// Whether each input's values reach the parameter of some operator.
std::vector<bool> find_deciding_inputs(const Graph& graph) {
  std::vector<bool> decides(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const Operator& op = *find_operator(*node);
    const bool is_wanted = std::ranges::any_of(
        node->outputs, [&](int value) { return value != kAbsent && decides[value]; });
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      if (node->has_input(i) && (op.is_parameter(i) || (is_wanted && op.reads(i)))) {
        decides[node->inputs[i]] = true;
      }
    }
  }
  std::vector<bool> of_inputs;
  of_inputs.reserve(graph.inputs.size());
  for (const int value : graph.inputs) of_inputs.push_back(decides[value]);
  return of_inputs;
}

// Weights are read through the values of the nodes alone.
void forget_unused_constants(Graph& graph) {
  const Uses uses(graph);
  for (int value = 0; value < std::ssize(graph.values); ++value) {
    if (uses.users(value).empty() && !uses.is_output(value)) graph.values[value].constant.reset();
  }
}

std::vector<Dims> shapes_of(std::span<const ConstView> inputs) {
  std::vector<Dims> shapes;
  for (const ConstView& input : inputs) shapes.push_back(input.layout.shape);
  return shapes;
}

std::string show_sizes(const Dims& shape) {
  std::vector<std::string> sizes;
  for (const int64_t size : shape) sizes.push_back(size == kAnySize ? "any" : concat(size));
  return concat(sizes);
}

// What keeps the first size that `shape` does not have; empty if the file alone does.
std::string reason_for(const Port& port, const Dims& shape, const SizeRules& rules) {
  if (shape.size() != port.shape->size()) return "";
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const int64_t wanted = (*port.shape)[axis];
    if (wanted == kAnySize || wanted == shape[axis]) continue;
    const bool is_side = port.channel_axis && axis != port.channel_axis;
    const std::string& node = axis == 0 ? rules.batch.fixed_by
                              : is_side ? rules.sides.fixed_by
                                        : "";
    if (node.empty()) break;
    return concat(". That is fixed by ", node, "; export the model with free axes");
  }
  return "";
}

}  // namespace

Engine::Engine(Graph graph, const ModelOptions& options)
    : graph_(std::move(graph)), options_(options), plans_({kMaxPlans}) {
  detail::check_max_workers(options.max_workers);
  const auto has_levels = [](const Value& value) { return value.quantized.has_value(); };
  const bool is_quantized = std::ranges::any_of(graph_.values, has_levels);
  if (options.precision == Precision::int8 && !is_quantized) {
    fail("precision is int8, but the model is not quantised; quantize makes one that is");
  }
  if (is_quantized && options.precision == Precision::f32) options_.precision = Precision::int8;
  decides_shapes_ = find_deciding_inputs(graph_);
  if (std::ranges::count(decides_shapes_, true) == 0) {
    find_channel_axes(graph_);
    free_sizes(graph_, *size_rules_);
  }
  forget_unused_constants(graph_);
}

Target Engine::target(int max_workers) const {
  if (max_workers == 0) max_workers = options_.max_workers;
  return {active_isa(), options_.precision, max_workers > 0 ? max_workers : get_num_threads(),
          weights_};
}

void Engine::check_inputs(std::span<const ConstView> inputs) const {
  if (inputs.size() != graph_.inputs.size()) {
    fail("the model has ", graph_.inputs.size(), " inputs, but ", inputs.size(), " were given");
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = graph_.input_ports[i];
    const Layout& layout = inputs[i].layout;
    detail::check_layout(layout, "an input");
    if (layout.dtype != port.dtype) {
      fail<TypeError>("input ", shown(port.name), " has type ", layout.dtype, "; it must be ",
                      port.dtype);
    }
    const auto fits = [](int64_t size, int64_t wanted) {
      return wanted == kAnySize || size == wanted;
    };
    if (port.shape && !std::ranges::equal(layout.shape, *port.shape, fits)) {
      fail("input ", shown(port.name), " has shape ", layout.shape, "; it must be ",
           show_sizes(*port.shape), reason_for(port, layout.shape, *size_rules_));
    }
    if (size_rules_->takes_one_image && layout.shape[0] != inputs[0].layout.shape[0]) {
      fail("the inputs have batches of ", inputs[0].layout.shape[0], " and ", layout.shape[0]);
    }
    if (decides_shapes_[i] && inputs[i].data == nullptr && layout.element_count() > 0) {
      fail("the values of input ", shown(port.name), " decide a shape, so a plan needs them");
    }
  }
}

Graph Engine::graph_for(std::span<const ConstView> inputs, bool one_by_one) const {
  Graph graph = graph_;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Value& value = graph.values[graph.inputs[i]];
    Dims shape = inputs[i].layout.shape;
    if (one_by_one) shape[0] = 1;
    value.layout = checked_layout(inputs[i].layout.dtype, shape);
    if (decides_shapes_[i]) value.constant = copy_of(inputs[i]);
  }
  return graph;
}

Program Engine::compile_for(std::span<const ConstView> inputs, const Target& target,
                            bool one_by_one) const {
  Program program = compile(graph_for(inputs, one_by_one), target);
  program.size_rules = size_rules_;
  program.model_shapes = shapes_of(inputs);
  if (!one_by_one) return program;
  program.repeats = inputs[0].layout.shape[0];
  for (std::vector<Layout>* layouts : {&program.inputs, &program.outputs}) {
    for (Layout& layout : *layouts) {
      if (layout.rank() == 0 || layout.shape[0] != 1) fail("the model takes only a batch of one");
      layout.shape[0] = program.repeats;
      layout = checked_layout(layout.dtype, layout.shape);
    }
  }
  return program;
}

std::shared_ptr<const Program> Engine::plan(std::span<const ConstView> inputs) const {
  check_inputs(inputs);
  const Target target = this->target();
  const detail::Machine machine(target.max_workers, target.isa);
  std::string values;
  detail::Hasher hasher;
  for (size_t i = 0; i < inputs.size(); ++i) {
    hasher.add(inputs[i].layout.shape);
    if (!decides_shapes_[i]) continue;
    const ConstantPtr copy = copy_of(inputs[i]);
    values.append(copy->as<char>(), copy->layout.byte_count());
  }
  const uint64_t hash = detail::hash_of(hasher.value(), machine, values);
  const auto found = plans_.find<KeptPlan>(hash, [&](const KeptPlan& kept) {
    const auto has_shape = [](const ConstView& input, const Dims& shape) {
      return input.layout.shape == shape;
    };
    return kept.machine == machine && kept.deciding_values == values &&
           std::ranges::equal(inputs, kept.program.model_shapes, has_shape);
  });
  if (found) return {found, &found->program};
  size_rules_->check(shapes_of(inputs));
  const bool one_by_one = size_rules_->takes_one_image && inputs[0].layout.shape[0] != 1;
  const std::string context =
      inputs.empty() ? "in the model" : concat("for an input of shape ", inputs[0].layout.shape);
  const auto kept = std::make_shared<const KeptPlan>(KeptPlan{
      machine, std::move(values),
      detail::with_context(context, [&] { return compile_for(inputs, target, one_by_one); })});
  weights_.drop_unused();
  plans_.add(hash, kept);
  return {kept, &kept->program};
}

void Engine::check_has_no_deciding_input() const {
  const auto found = std::ranges::find(decides_shapes_, true);
  if (found == decides_shapes_.end()) return;
  fail<UnsupportedError>("the values of input ",
                         shown(graph_.input_ports[found - decides_shapes_.begin()].name),
                         " decide a shape, so the model needs the CPU");
}

std::shared_ptr<const GpuProgram> Engine::plan_on(const gpu::Gpu& gpu,
                                                  std::span<const ConstView> inputs) const {
  check_has_no_deciding_input();
  check_inputs(inputs);
  const gpu::Target target{&gpu};
  const std::vector<Dims> shapes = shapes_of(inputs);
  const uint64_t hash = detail::hash_of(shapes, reinterpret_cast<uintptr_t>(&gpu), target.tuning);
  auto kept = plans_.find<KeptGpuPlan>(hash, [&](const KeptGpuPlan& known) {
    return known.target == target && known.program.model_shapes == shapes;
  });
  if (kept == nullptr) {
    size_rules_->check(shapes);
    const bool one_by_one = size_rules_->takes_one_image && shapes[0][0] != 1;
    GpuProgram program = detail::with_context(
        inputs.empty() ? "in the model" : concat("for an input of shape ", shapes[0]), [&] {
          return GpuProgram(graph_for(inputs, one_by_one), target_on(gpu),
                            one_by_one ? shapes[0][0] : 1);
        });
    program.size_rules = size_rules_;
    program.model_shapes = shapes;
    kept = std::make_shared<const KeptGpuPlan>(KeptGpuPlan{target, std::move(program)});
    weights_.drop_unused();
    plans_.add(hash, kept);
  }
  return {kept, &kept->program};
}

void Engine::check_runs_on_gpu() const {
  // Most models take a multiple of 32 and of 3.
  constexpr int64_t kUsualSide = 192;
  check_has_no_deciding_input();
  std::vector<ConstView> inputs;
  for (const Port& port : graph_.input_ports) {
    Dims shape = port.shape.value_or(Dims{1, 3, kAnySize, kAnySize});
    if (!shape.empty() && shape[0] == kAnySize) shape[0] = 1;
    std::ranges::replace(shape, kAnySize, kUsualSide);
    inputs.push_back({nullptr, {port.dtype, shape, {}}});
  }
  Graph graph = graph_for(inputs, false);
  try {
    fold_constants(graph);
  } catch (const Error&) {
    return;  // It takes other sizes, so its first call will tell.
  }
  optimise_for_gpu(graph);
}

std::vector<ConstantPtr> Engine::run(std::span<const ConstView> inputs) const {
  const std::shared_ptr<const Program> program = plan(inputs);
  std::vector<ConstantPtr> results;
  std::vector<View> views;
  views.reserve(program->outputs.size());
  for (const Layout& layout : program->outputs) {
    views.push_back(results.emplace_back(std::make_shared<Constant>(layout))->view());
  }
  program->run(inputs, views, detail::Scratch(program->workspace_size()).span(),
               default_executor());
  return results;
}

}  // namespace bandloom::graph
