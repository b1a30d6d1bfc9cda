// The element-wise nodes that a GPU runs, as steps of a chain.
#include <algorithm>
#include <array>

#include "core/element.h"
#include "graph/cuda/stage_builder.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/quantization.h"

namespace bandloom::graph {
namespace {

using enum gpu::Step;

struct OneStep {
  std::string_view op;
  gpu::Step step;
  /// With the operands the other way round, if there is such a step.
  std::optional<gpu::Step> swapped = {};
};

// The operand is the second input, or else the node's first setting.
constexpr std::array<OneStep, 20> kOneStep{{{"Add", add, add},
                                            {"Sub", subtract, subtract_from},
                                            {"Mul", multiply, multiply},
                                            {"Div", divide, divide_into},
                                            {"Min", min, min},
                                            {"Max", max, max},
                                            {"Pow", power},
                                            {"PRelu", slope},
                                            {"LeakyRelu", slope},
                                            {"Relu", max},
                                            {"Elu", elu},
                                            {"Swish", swish},
                                            {"Abs", gpu::Step::abs},
                                            {"Sqrt", gpu::Step::sqrt},
                                            {"Exp", gpu::Step::exp},
                                            {"Round", gpu::Step::round},
                                            {"Softplus", softplus},
                                            {"Mish", mish},
                                            {"HardSwish", hard_swish},
                                            {"Tanh", gpu::Step::tanh}}};

NodeLink by(gpu::Step step, double scalar) {
  return {step, kAbsent, static_cast<float>(scalar)};
}

std::optional<std::vector<NodeLink>> links_of(const Graph& graph, const Node& node, int& first) {
  first = node.inputs[0];
  const bool is_quantizer = node.is("QuantizeLinear");
  if (const auto grid =
          is_quantizer || node.is("DequantizeLinear") ? grid_of(graph, node) : std::nullopt) {
    if (is_quantizer)
      return {{by(divide, grid->scale), {gpu::Step::round}, by(add, grid->zero_point)}};
    return {{by(subtract, grid->zero_point), by(multiply, grid->scale)}};
  }
  const std::optional<Formula> formula = formula_of(node);
  if (!formula) return {};
  const bool gives_integers = detail::is_integer(graph.layout(node.outputs[0]).dtype);
  if (node.is("Cast"))
    return gives_integers ? std::vector<NodeLink>{{gpu::Step::truncate}} : std::vector<NodeLink>{};
  // Arithmetic on integers wraps around, where a store saturates.
  if (gives_integers) return {};

  const auto [setting, other_setting] = formula->settings;
  const auto operand = [&](gpu::Step step, size_t input) {
    return node.has_input(input) ? NodeLink{step, node.inputs[input]}
                                 : by(step, formula->settings[input - 1]);
  };
  if (node.is("Clip")) return {{operand(max, 1), operand(min, 2)}};
  if (node.is("Neg")) return {{by(multiply, -1)}};
  if (node.is("Reciprocal")) return {{by(divide_into, 1)}};
  if (node.is("Sigmoid")) return {{{sigmoid}}};
  if (node.is("Gelu")) return {{{setting != 0 ? gelu_tanh : gelu}}};
  if (node.is("HardSigmoid"))
    return {{by(multiply, setting), by(add, other_setting), by(max, 0), by(min, 1)}};
  const auto* const entry = std::ranges::find(kOneStep, node.op, &OneStep::op);
  if (entry == kOneStep.end()) return {};
  // The later of two operands is the likelier to be the end of a chain.
  if (entry->swapped && graph.constant(node, 1) == nullptr &&
      (graph.constant(first) != nullptr || node.inputs[1] > first)) {
    return {{{*entry->swapped, std::exchange(first, node.inputs[1])}}};
  }
  return {{operand(entry->step, 1)}};
}

}  // namespace

bool lower_pointwise(const Graph& graph, const Node& node, StageBuilder* builder) {
  if (node.inputs.empty()) return false;
  int first = kAbsent;
  const auto links = links_of(graph, node, first);
  if (links && builder != nullptr) builder->define(node.outputs[0], first, *links, node.op);
  return links.has_value();
}

}  // namespace bandloom::graph
