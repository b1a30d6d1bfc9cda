#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <span>

#include "graph/passes/passes.h"

namespace bandloom::graph {
namespace {

// A tensor without any weight of this size may be meant for huge inputs, and stays as it is.
constexpr float kOrdinary = 0x1p-64F;

bool is_subnormal(float weight) {
  return weight != 0 && std::abs(weight) < std::numeric_limits<float>::min();
}

std::span<float> elements_of(const Constant& tensor) {
  return {tensor.as<float>(), static_cast<size_t>(tensor.count())};
}

bool has_negligible_weights(const Value& value) {
  if (!value.constant || value.quantized || value.layout->dtype != DType::f32) return false;
  const std::span<float> weights = elements_of(*value.constant);
  return std::ranges::any_of(weights, is_subnormal) &&
         std::ranges::any_of(weights, [](float weight) { return std::abs(weight) >= kOrdinary; });
}

// A new value, since nodes that are no products may read the same tensor.
int without_subnormals(Graph& graph, int value) {
  if (!has_negligible_weights(graph.values[value])) return value;
  const ConstantPtr cleared = copy_of(graph.constant(value)->view());
  std::ranges::replace_if(elements_of(*cleared), is_subnormal, 0.0F);
  return graph.add_constant(cleared);
}

}  // namespace

void drop_subnormal_weights(Graph& graph) {
  std::map<int, int> replacements{{kAbsent, kAbsent}};
  for (Node& node : graph.nodes) {
    if (!node.is("Conv") && !node.is("ConvTranspose") && !node.is("MatMul") && !node.is("Gemm")) {
      continue;
    }
    for (int& input : node.inputs) {
      if (!replacements.contains(input)) replacements[input] = without_subnormals(graph, input);
      input = replacements[input];
    }
  }
  graph.tidy();
}

}  // namespace bandloom::graph
