#include "graph/floats/steps.h"

#include <algorithm>
#include <utility>

#include "cpu/simd/finish.h"
#include "graph/floats/pointwise_kernels.h"
#include "graph/ops/elementwise.h"
#include "graph/passes/patterns.h"

namespace bandloom::graph {
namespace {

std::optional<Arithmetic> arithmetic_of(const Node& node) {
  // In the order of `Arithmetic`.
  constexpr std::array<std::string_view, 17> kNames{"Add",   "Sub", "Mul", "Div", "Min",  "Max",
                                                    "PRelu", "Elu", "Pow", "Abs", "Sqrt", "Floor",
                                                    "Round", "Exp", "Log", "Erf", "Mish"};
  const auto* found = std::ranges::find(kNames, node.op);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<Arithmetic>(found - kNames.begin());
}

// A curve of the epilogue, or else one element at a time.
StepKernel other_kernel(const Graph& graph, const Node& node, Isa isa) {
  if (const std::optional<Activation> activation = activation_of(graph, node, 1)) {
    const auto curve = detail::finish_kernels(isa, activation->kind).curve;
    return [curve](const float* a, const float*, float* out, int64_t count) {
      std::copy_n(a, count, out);
      curve({reinterpret_cast<std::byte*>(out), 0, 4}, 1, count);
    };
  }
  return [formula = *formula_of(node)](const float* a, const float* b, float* out, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      out[i] = static_cast<float>(formula.function(a[i], b[i], formula.settings[1]));
    }
  };
}

}  // namespace

bool is_float_pointwise(const Graph& graph, const Node& node) {
  const auto is_float = [&](int value) {
    return value == kAbsent || graph.layout(value).dtype == DType::f32;
  };
  return formula_of(node) && !node.is("Cast") && !node.is("Where") && is_float(node.outputs[0]) &&
         std::ranges::all_of(node.inputs, is_float);
}

std::vector<PointwiseStep> steps_of(const Graph& graph, const Node& node, Isa isa) {
  using enum Arithmetic;
  using Kind = StepOperand::Kind;
  const Formula formula = *formula_of(node);
  const auto number = [](double value) { return StepOperand{.number = static_cast<float>(value)}; };
  const auto step = [&](Arithmetic arithmetic, StepOperand a, StepOperand b) {
    return PointwiseStep{pointwise_kernel(isa, arithmetic), {a, b}};
  };
  const StepOperand x{Kind::input, 0};
  const StepOperand last{Kind::last_result};
  const StepOperand alpha =
      node.has_input(1) ? StepOperand{Kind::input, 1} : number(formula.settings[0]);
  const StepOperand beta =
      node.has_input(2) ? StepOperand{Kind::input, 2} : number(formula.settings[1]);
  const auto ramp = [&](StepOperand slope, StepOperand shift) {
    return std::vector{step(mul, x, slope), step(add, last, shift), step(max, last, number(0)),
                       step(min, last, number(1))};
  };
  if (const auto arithmetic = arithmetic_of(node)) return {step(*arithmetic, x, alpha)};
  if (node.is("Relu")) return {step(max, x, number(0))};
  if (node.is("LeakyRelu")) return {step(prelu, x, alpha)};
  if (node.is("Neg")) return {step(mul, x, number(-1))};
  if (node.is("Reciprocal")) return {step(div, number(1), x)};
  if (node.is("Selu")) return {step(elu, x, alpha), step(mul, last, beta)};
  if (node.is("HardSigmoid")) return ramp(alpha, beta);
  if (node.is("HardSwish")) {
    std::vector<PointwiseStep> steps = ramp(number(1.0 / 6), number(0.5));
    steps.push_back(step(mul, last, x));
    return steps;
  }
  if (node.is("Clip") && !node.has_input(2)) return {step(max, x, alpha)};
  if (node.is("Clip")) return {step(max, x, alpha), step(min, last, beta)};
  return {{other_kernel(graph, node, isa), {x, alpha}}};
}

}  // namespace bandloom::graph
