#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "graph/passes/passes.h"

namespace bandloom::graph {
namespace {

// Beside a weight of this size, a subnormal one is far below the rounding of a sum.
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

}  // namespace

void drop_subnormal_weights(Graph& graph) {
  for (Node& node : graph.nodes) {
    if (!node.is("Conv") && !node.is("ConvTranspose") && !node.is("MatMul") && !node.is("Gemm")) {
      continue;
    }
    for (int& input : node.inputs) {
      if (input == kAbsent || !has_negligible_weights(graph.values[input])) continue;
      // A copy, since other nodes may read the same tensor.
      const ConstantPtr cleared = copy_of(graph.constant(input)->view());
      std::ranges::replace_if(elements_of(*cleared), is_subnormal, 0.0F);
      input = graph.add_constant(cleared);
    }
  }
  graph.tidy();
}

}  // namespace bandloom::graph
