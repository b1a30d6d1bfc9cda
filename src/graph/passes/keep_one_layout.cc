#include <algorithm>
#include <map>
#include <set>

#include "graph/ops/copies.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/reduce.h"
#include "graph/passes/passes.h"

namespace bandloom::graph {
namespace {

bool transposes(const Graph& graph, const Node& node, const Dims& order) {
  return node.is("Transpose") && order_of(call_of(graph, node)) == order;
}

// Turns element-wise nodes on (N, H, W, C) into ones on (N, C, H, W), between two Transposes.
class Flipper {
 public:
  explicit Flipper(Graph& graph) : graph_(graph) {
    for (const Node& node : graph.nodes) {
      if (transposes(graph, node, to_channels_last())) channels_last_.insert(node.outputs[0]);
      if (transposes(graph, node, to_channels_first())) channels_last_.insert(node.inputs[0]);
    }
  }

  void flip_if_beside_one(Node& node) {
    const bool reduces = reduction_of(node) && node.op.starts_with("Reduce") &&
                         graph_.constant(node, 1) != nullptr &&
                         graph_.layout(node.inputs[0]).rank() == 4;
    if ((!formula_of(node) && !node.is("Concat") && !reduces) ||
        graph_.layout(node.outputs[0]).rank() != 4)
      return;
    bool is_beside = channels_last_.contains(node.outputs[0]);
    for (const int value : node.inputs) {
      if (value == kAbsent || graph_.constant(value) != nullptr) continue;
      if (graph_.layout(value).rank() != 4) return;
      is_beside = is_beside || channels_last_.contains(value);
    }
    if (!is_beside) return;
    if (reduces) {
      Dims axes = reduced_axes(call_of(graph_, node));
      for (int64_t& axis : axes) axis = to_channels_last()[axis];
      node.inputs = {channels_first(node.inputs[0]), graph_.add_constant(make_constant(axes))};
    } else {
      for (int& value : node.inputs) value = value == kAbsent ? value : channels_first(value);
    }
    if (node.is("Concat")) {
      node.attributes["axis"] = to_channels_last()[checked_axis(node.integer("axis", 0), 4)];
    }
    const int result = node.outputs[0];
    node.outputs[0] = graph_.add_value(flipped(graph_.layout(result)));
    graph_.nodes.push_back({"Transpose", node.outputs, {result}, {{"perm", to_channels_last()}}});
    channels_last_.insert(result);
  }

 private:
  static Layout flipped(const Layout& layout) {
    return Layout::contiguous(layout.dtype, permuted(layout, to_channels_first()).shape);
  }

  int channels_first(int value) {
    if (const Constant* const constant = graph_.constant(value)) {
      if (constant->count() == 1) return value;
      Dims shape = constant->layout.shape;
      shape.insert(shape.begin(), 4 - shape.size(), 1);
      const Layout layout = Layout::contiguous(constant->layout.dtype, shape);
      return graph_.add_constant(
          copy_of({constant->data.data(), permuted(layout, to_channels_first())}));
    }
    channels_last_.insert(value);
    return graph_.add_node("Transpose", {value}, {{"perm", to_channels_first()}},
                           flipped(graph_.layout(value)));
  }

  Graph& graph_;
  std::set<int> channels_last_;
};

// Joins Transposes that follow one another, and those that repeat.
void merge_transposes(Graph& graph) {
  const Uses uses(graph);
  std::map<std::pair<int, Dims>, int> known;
  for (Node& node : graph.nodes) {
    if (!node.is("Transpose")) continue;
    Dims order = order_of(call_of(graph, node));
    int source = node.inputs[0];
    while (const Node* same = uses.producer(source, "Identity")) source = same->inputs[0];
    if (const Node* before = uses.producer(source, "Transpose")) {
      const Dims earlier = order_of(call_of(graph, *before));
      for (int64_t& axis : order) axis = earlier[axis];
      source = before->inputs[0];
    }
    const auto [first, is_new] = known.try_emplace({source, order}, node.outputs[0]);
    if (std::ranges::is_sorted(order)) {
      node.become("Identity", {source});
    } else if (is_new) {
      node.become("Transpose", {source}, {{"perm", order}});
    } else {
      node.become("Identity", {first->second});
    }
  }
  graph.tidy();
}

}  // namespace

void keep_one_layout(Graph& graph) {
  Flipper flipper(graph);
  const size_t count = graph.nodes.size();
  for (size_t i = 0; i < count; ++i) flipper.flip_if_beside_one(graph.nodes[i]);
  for (size_t i = count; i-- > 0;) flipper.flip_if_beside_one(graph.nodes[i]);
  graph.tidy();
  merge_transposes(graph);
}

}  // namespace bandloom::graph
