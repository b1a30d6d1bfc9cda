#include <algorithm>
#include <cmath>
#include <numbers>

#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"

namespace bandloom::graph {
namespace {

class CurveFinder {
 public:
  explicit CurveFinder(Graph& graph) : graph_(graph), uses_(graph) {}

  void visit(Node& node) const {
    if (node.is("Pow") && is_near(node.inputs[1], 2)) replace(node, "Mul", node.inputs[0], 2);
    if (!node.is("Mul")) return;
    for (const int x : std::vector(node.inputs)) {
      const int gate = other_input(node, x);
      if (argument(gate, "Sigmoid") == x) return replace(node, "Swish", x);
      if (argument(argument(gate, "Tanh"), "Softplus") == x) return replace(node, "Mish", x);
      // The three factors of x · (1 + erf(x / √2)) · 0.5 come in any order.
      const Node* const inner = uses_.producer(gate, "Mul");
      if (inner == nullptr) continue;
      std::array factors{x, inner->inputs[0], inner->inputs[1]};
      std::ranges::sort(factors);
      do {
        if (is_near(factors[0], 0.5) && is_gelu_gate(factors[1], factors[2])) {
          return replace(node, "Gelu", factors[2]);
        }
      } while (std::ranges::next_permutation(factors).found);
    }
  }

 private:
  void replace(Node& node, const char* op, int x, size_t times = 1) const {
    if (graph_.layout(x) == graph_.layout(node.outputs[0])) node.become(op, std::vector(times, x));
  }

  // Constants of f16 models have three digits.
  bool is_near(int value, double wanted) const {
    const std::optional<float> scalar = scalar_of(graph_, value);
    const double slack = wanted * 2 == std::floor(wanted * 2) ? 0 : 2e-4;
    return scalar && std::abs(*scalar - wanted) <= slack;
  }

  int argument(int value, const char* op) const {
    const Node* const node = uses_.producer(value, op);
    return node == nullptr ? kAbsent : node->inputs[0];
  }

  // What `value` is made of, if it is that and a constant.
  int operand_beside(int value, const char* op, double constant) const {
    const Node* const node = uses_.producer(value, op);
    if (node == nullptr) return kAbsent;
    if (is_near(node->inputs[1], constant)) return node->inputs[0];
    return !node->is("Div") && is_near(node->inputs[0], constant) ? node->inputs[1] : kAbsent;
  }

  bool is_gelu_gate(int value, int x) const {
    const int scaled = argument(operand_beside(value, "Add", 1), "Erf");
    return operand_beside(scaled, "Div", std::numbers::sqrt2) == x ||
           operand_beside(scaled, "Mul", 1 / std::numbers::sqrt2) == x;
  }

  Graph& graph_;
  const Uses uses_;
};

}  // namespace

void find_curves(Graph& graph) {
  const CurveFinder finder(graph);
  for (Node& node : graph.nodes) finder.visit(node);
  graph.tidy();
}

}  // namespace bandloom::graph
