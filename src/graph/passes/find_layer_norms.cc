#include <algorithm>

#include "graph/ops/reduce.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"

namespace bandloom::graph {
namespace {

class LayerNormFinder {
 public:
  explicit LayerNormFinder(Graph& graph) : graph_(graph), uses_(graph) {}

  void visit(Node& node) const {
    if (node.is("Div")) replace(node, node.inputs[0], node.inputs[1]);
    for (const size_t i : {0, 1}) {
      const Node* const inverse =
          node.is("Mul") ? uses_.producer(node.inputs[i], "Reciprocal") : nullptr;
      if (inverse != nullptr) replace(node, node.inputs[1 - i], inverse->inputs[0]);
    }
  }

 private:
  // Null unless the value is a mean over one axis, which it keeps.
  const Node* mean_behind(int value) const {
    const Node* const mean = uses_.producer(value, "ReduceMean");
    return mean != nullptr && mean->integer("keepdims", 1) != 0 && axes_of(*mean).size() == 1
               ? mean
               : nullptr;
  }

  Dims axes_of(const Node& mean) const { return reduced_axes(call_of(graph_, mean)); }

  void replace(Node& node, int centred, int deviation) const {
    const Node* const difference = uses_.producer(centred, "Sub");
    const Node* const root = uses_.producer(deviation, "Sqrt");
    const Node* const floored = root == nullptr ? nullptr : uses_.producer(root->inputs[0], "Add");
    if (difference == nullptr || floored == nullptr) return;
    const int x = difference->inputs[0];
    const Node* const mean = mean_behind(difference->inputs[1]);
    const Node* const variance = mean_behind(floored->inputs[0]);
    const std::optional<float> epsilon = scalar_of(graph_, floored->inputs[1]);
    if (mean == nullptr || variance == nullptr || !epsilon || mean->inputs[0] != x) return;
    // Hand-written norms subtract the mean twice.
    const auto is_centred = [&](int value) {
      const Node* const same = uses_.producer(value, "Sub");
      return same != nullptr && same->inputs == difference->inputs;
    };
    const Node* const square = uses_.producer(variance->inputs[0], "Mul");
    const Layout& layout = graph_.layout(x);
    const int64_t axis = axes_of(*mean)[0];
    if (square == nullptr || !std::ranges::all_of(square->inputs, is_centred) ||
        axes_of(*variance)[0] != axis || layout != graph_.layout(node.outputs[0]) ||
        layout.element_count() == 0 ||
        (axis != layout.rank() - 1 && (axis != 1 || !is_picture(layout)))) {
      return;
    }
    node.become("Standardize", {x}, {{"axis", axis}, {"epsilon", *epsilon}});
  }

  Graph& graph_;
  const Uses uses_;
};

}  // namespace

void find_layer_norms(Graph& graph) {
  const LayerNormFinder finder(graph);
  for (Node& node : graph.nodes) finder.visit(node);
  graph.tidy();
}

}  // namespace bandloom::graph
