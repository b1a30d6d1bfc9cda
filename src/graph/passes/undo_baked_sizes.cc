// An exporter that is given one size writes shapes as constants. With the layouts at that size, it
// can be seen what they stood for.
#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "graph/ops/copies.h"
#include "graph/ops/elementwise.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"

namespace bandloom::graph {
namespace {

class Undoer {
 public:
  explicit Undoer(Graph& graph) : graph_(graph), uses_(graph) {}

  void visit(Node& node) {
    if (node.is("Reshape")) undo_reshape(node);
    if (!node.has_input(0) || graph_.shape(node.inputs[0]).size() != 4) return;
    if (node.is("Resize")) undo_resize(node);
    if (node.is("Slice")) undo_slice(node);
    if (node.is("MaxPool") || node.is("AveragePool")) undo_pool(node);
    if (node.is("Expand")) undo_expand(node);
    if (node.is("Div")) undo_mean(node);
  }

 private:
  Dims sides_of(int value) const {
    const Dims& shape = graph_.shape(value);
    return shape.size() < 4 ? Dims{} : Dims(shape.end() - 2, shape.end());
  }

  int add_sides_of(int picture) {
    return graph_.add_node("Shape", {picture}, {{"start", int64_t{2}}});
  }

  // The tracing exporter joins them to the batch and the channels.
  bool has_fixed_sizes(const Node* node) const {
    if (node == nullptr || !node->is("Resize") || !node->has_input(3)) return false;
    const Node* const joined = uses_.producer(node->inputs[3], "Concat");
    return graph_.constant(joined == nullptr ? node->inputs[3] : joined->inputs.back()) != nullptr;
  }

  bool depends_on(int value, int source) const {
    std::set<int> seen;
    for (std::vector<int> open{value}; !open.empty();) {
      const int next = open.back();
      open.pop_back();
      if (next == source) return true;
      const Node* const node = uses_.producer(next);
      if (node == nullptr || !seen.insert(next).second) continue;
      open.insert(open.end(), node->inputs.begin(), node->inputs.end());
      if (partners_.contains(next)) open.push_back(partners_.at(next));
    }
    return false;
  }

  // A picture of the same size that the result meets within a few nodes.
  int partner_of(int resized) const {
    constexpr size_t kMostFollowed = 8;
    const auto is_alike = [&](int value) {
      return value != kAbsent && graph_.constant(value) == nullptr &&
             graph_.shape(value).size() == 4 && sides_of(value) == sides_of(resized);
    };
    std::vector<int> followed{resized};
    for (size_t i = 0; i < std::min(followed.size(), kMostFollowed); ++i) {
      for (const Node* user : uses_.users(followed[i])) {
        if (!user->is("Concat") && !user->is("Conv") && !formula_of(*user)) continue;
        for (const int other : user->inputs) {
          if (is_alike(other) && !has_fixed_sizes(uses_.producer(other)) &&
              !depends_on(other, resized))
            return other;
        }
        if (is_alike(user->outputs[0])) followed.push_back(user->outputs[0]);
      }
    }
    return kAbsent;
  }

  void undo_resize(Node& node) {
    const int x = node.inputs[0];
    const Dims& in = graph_.shape(x);
    const Dims& out = graph_.shape(node.outputs[0]);
    if (!has_fixed_sizes(&node) || in[0] != out[0] || in[1] != out[1] ||
        node.text("coordinate_transformation_mode", "") == "tf_crop_and_resize") {
      return;
    }
    if (const int partner = partner_of(node.outputs[0]); partner != kAbsent) {
      partners_[node.outputs[0]] = partner;
      node.inputs = {x, kAbsent, kAbsent, add_sides_of(partner)};
    } else if (out[2] * in[3] == out[3] * in[2] && (out[2] % in[2] == 0 || in[2] % out[2] == 0)) {
      // Sizes, since scales would place the samples otherwise where they do not divide.
      const bool grows = out[2] >= in[2];
      const int factor =
          graph_.add_constant(make_constant({grows ? out[2] / in[2] : in[2] / out[2]}));
      node.inputs = {x, kAbsent, kAbsent,
                     graph_.add_node(grows ? "Mul" : "Div", {add_sides_of(x), factor})};
    } else {
      return;
    }
    node.attributes["axes"] = Dims{2, 3};
    node.attributes.erase("keep_aspect_ratio_policy");
  }

  // An end in the second half of an axis keeps its distance from the border.
  void undo_slice(Node& node) {
    for (size_t i = 1; i < node.inputs.size(); ++i) {
      if (node.has_input(i) && graph_.constant(node, i) == nullptr) return;
    }
    const Call call = call_of(graph_, node);
    Dims starts = call.integers(1);
    Dims ends = call.integers(2);
    const Dims axes = checked_axes(
        call.gives(3) ? call.integers(3) : all_axes(static_cast<int>(ends.size())), call.rank());
    const Slicing slicing = slicing_of(call);
    for (size_t i = 0; i < ends.size(); ++i) {
      const int64_t size = call.shape()[axes[i]];
      if (axes[i] == 0 || slicing.step[axes[i]] < 0 || ends[i] <= size / 2) continue;
      ends[i] = ends[i] >= size ? std::numeric_limits<int64_t>::max() : ends[i] - size;
      if (starts[i] > size / 2 && starts[i] < size) starts[i] -= size;
    }
    node.inputs[1] = graph_.add_constant(make_constant(starts));
    node.inputs[2] = graph_.add_constant(make_constant(ends));
  }

  // One that ends in the sides of the picture that it comes from, as in a group norm.
  void undo_reshape(Node& node) {
    const Dims sides = sides_of(node.outputs[0]);
    if (graph_.constant(node, 1) == nullptr || sides.empty() || sides == Dims{1, 1}) return;
    int picture = node.inputs[0];
    while (graph_.shape(picture).size() != 4) {
      const Node* const before = uses_.producer(picture);
      if (before == nullptr || !before->has_input(0)) return;
      picture = before->inputs[0];
    }
    if (sides_of(picture) != sides) return;
    Dims leading = integers_of(graph_.constant(node, 1)->view());
    leading.resize(leading.size() - 2);
    node.inputs[1] = graph_.add_node(
        "Concat", {graph_.add_constant(make_constant(leading)), add_sides_of(picture)},
        {{"axis", int64_t{0}}});
  }

  // Arithmetic with a tensor of the full shape broadcasts by itself.
  void undo_expand(Node& node) const {
    const int expanded = node.outputs[0];
    const Node* const user = uses_.sole_user(expanded);
    if (user == nullptr || !formula_of(*user) || user->inputs.size() != 2 || user->is("PRelu") ||
        user->is("Clip"))
      return;
    const int other = other_input(*user, expanded);
    if (graph_.shape(other) == graph_.shape(expanded) && !uses_.producer(other, "Expand") &&
        !uses_.producer(other, "Identity")) {
      node.become("Identity", {node.inputs[0]});
    }
  }

  void undo_pool(Node& node) const {
    const Dims sides = sides_of(node.inputs[0]);
    if (node.outputs.size() == 1 && node.get("kernel_shape", Dims{}) == sides &&
        sides != Dims{1, 1} && node.get("pads", Dims(4)) == Dims(4) &&
        sides_of(node.outputs[0]) == Dims{1, 1}) {
      node.become("Global" + node.op, node.inputs);
    }
  }

  // Sums that are divided by the number of their terms.
  void undo_mean(Node& node) const {
    std::vector<Node*> sums;
    int terms = node.inputs[0];
    while (uses_.producer(terms, "ReduceSum") != nullptr && uses_.sole_user(terms) != nullptr) {
      terms = sums.emplace_back(uses_.producer(terms))->inputs[0];
    }
    const auto count = [&](int value) {
      return static_cast<float>(graph_.layout(value).element_count());
    };
    if (sums.empty() || scalar_of(graph_, node.inputs[1]) != count(terms) / count(node.outputs[0]))
      return;
    for (Node* sum : sums) sum->op = "ReduceMean";
    node.become("Identity", {node.inputs[0]});
  }

  Graph& graph_;
  const Uses uses_;
  std::map<int, int> partners_;
};

}  // namespace

void undo_baked_sizes(Graph& graph) {
  Undoer undoer(graph);
  for (size_t i = 0, count = graph.nodes.size(); i < count; ++i) undoer.visit(graph.nodes[i]);
  graph.tidy();
}

}  // namespace bandloom::graph
