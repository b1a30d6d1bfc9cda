#pragma once

#include <string>
#include <utility>
#include <vector>

#include "graph/passes/folder.h"

namespace bandloom::graph {

/// Adds nodes to a graph whose layouts are known. Each gets its own, and is folded if it can be.
class Rewriter {
 public:
  explicit Rewriter(Graph& graph) : graph_(graph), folder_(graph) {}

  int add(std::string op, std::vector<int> operands, Attributes attributes = {}) {
    const int value = graph_.add_node(std::move(op), std::move(operands), std::move(attributes));
    folder_.visit(graph_.nodes.back());
    return value;
  }
  int integers(const Dims& values) { return graph_.add_constant(make_constant(values)); }
  int number(double value) { return graph_.add_constant(make_constant(DType::f32, {}, {value})); }
  int reshaped(int x, const Dims& shape) {
    return add("Reshape", {x, integers(shape)}, {{"allowzero", int64_t{1}}});
  }
  int transposed(int x, const Dims& order) { return add("Transpose", {x}, {{"perm", order}}); }

  /// Replaces each node's result by what `replacement` returns for it, unless that is `kAbsent`.
  template <class Replacement>
  void replace_each(const Replacement& replacement) {
    for (size_t i = 0, count = graph_.nodes.size(); i < count; ++i) {
      Node& node = graph_.nodes[i];
      const size_t first_new = graph_.nodes.size();
      if (const int value = replacement(node); value != kAbsent) node.become("Identity", {value});
      // A message about a new node then names one that the file has.
      for (size_t added = first_new; added < graph_.nodes.size(); ++added)
        graph_.nodes[added].name = node.name;
    }
    graph_.tidy();
  }

 private:
  Graph& graph_;
  Folder folder_;
};

}  // namespace bandloom::graph
