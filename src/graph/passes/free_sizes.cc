// An exporter that is given one size writes shapes as constants. With the layouts at that size, it
// can be seen what they stood for.
#include <algorithm>
#include <limits>
#include <set>

#include "graph/ops/copies.h"
#include "graph/ops/elementwise.h"
#include "graph/passes/passes.h"

namespace bandloom::graph {
namespace {

// 3 if the input reaches a Transpose to channels first before anything that minds its layout.
int channel_axis_of(const Uses& uses, int input) {
  for (int value = input; !uses.users(value).empty();) {
    const auto& users = uses.users(value);
    const auto transposes = [](const Node* node) {
      return node->is("Transpose") && node->get("perm", Dims{}) == to_channels_first();
    };
    if (std::ranges::any_of(users, transposes)) return 3;
    const auto next =
        std::ranges::find_if(users, [](const Node* node) { return formula_of(*node).has_value(); });
    if (next == users.end()) break;
    value = (*next)->outputs[0];
  }
  return 1;
}

bool depends_on(const Uses& uses, int value, int source) {
  std::set<int> seen;
  for (std::vector<int> open{value}; !open.empty();) {
    const int next = open.back();
    open.pop_back();
    if (next == source) return true;
    const Node* const node = uses.producer(next);
    if (node == nullptr || !seen.insert(next).second) continue;
    open.insert(open.end(), node->inputs.begin(), node->inputs.end());
  }
  return false;
}

class SizeFreer {
 public:
  explicit SizeFreer(Graph& graph) : graph_(graph), uses_(graph) {}

  // Returns whether the node then suits every height and width.
  bool free(Node& node) {
    if (node.inputs.empty() || !node.has_input(0) || graph_.shape(node.inputs[0]).size() != 4) {
      return true;
    }
    if (node.is("Resize")) free_resize(node);
    if (node.is("Slice")) free_slice(node);
    return !node.is("Reshape") || free_reshape(node);
  }

 private:
  bool has_fixed_sizes(const Node* node) const {
    return node != nullptr && node->is("Resize") && graph_.constant(*node, 3) != nullptr;
  }

  int last_two_sizes(int value) {
    return graph_.add_node("Shape", {value}, {{"start", int64_t{2}}});
  }

  // A picture of the same size that the result is added or joined to.
  int partner_of(int resized) const {
    const Dims& shape = graph_.shape(resized);
    for (const Node* user : uses_.users(resized)) {
      if (!user->is("Concat") && !formula_of(*user)) continue;
      for (const int other : user->inputs) {
        if (other == kAbsent || graph_.constant(other) != nullptr) continue;
        const Dims& sizes = graph_.shape(other);
        if (sizes.size() == 4 && sizes[2] == shape[2] && sizes[3] == shape[3] &&
            !was_fixed_.contains(other) && !has_fixed_sizes(uses_.producer(other)) &&
            !depends_on(uses_, other, resized)) {
          return other;
        }
      }
    }
    return kAbsent;
  }

  void free_resize(Node& node) {
    const Dims& in = graph_.shape(node.inputs[0]);
    const Dims& out = graph_.shape(node.outputs[0]);
    if (!has_fixed_sizes(&node) || in[0] != out[0] || in[1] != out[1] ||
        (node.has_input(1) &&
         node.text("coordinate_transformation_mode", "").starts_with("tf_crop"))) {
      return;
    }
    const int x = node.inputs[0];
    was_fixed_.insert(node.outputs[0]);
    if (const int partner = partner_of(node.outputs[0]); partner != kAbsent) {
      node.inputs = {x, kAbsent, kAbsent, last_two_sizes(partner)};
    } else if (out[2] * in[3] == out[3] * in[2] && (out[2] % in[2] == 0 || in[2] % out[2] == 0)) {
      const double scale = static_cast<double>(out[2]) / static_cast<double>(in[2]);
      node.inputs = {x, kAbsent,
                     graph_.add_constant(make_constant(DType::f32, {2}, {scale, scale}))};
    } else {
      return;
    }
    node.attributes["axes"] = Dims{2, 3};
    node.attributes.erase("keep_aspect_ratio_policy");
  }

  // An end in the second half of a side keeps its distance from the border.
  void free_slice(Node& node) {
    for (size_t i = 1; i < node.inputs.size(); ++i) {
      if (node.has_input(i) && graph_.constant(node, i) == nullptr) return;
    }
    const Call call = call_of(graph_, node);
    Dims ends = call.integers(2);
    const Dims axes = checked_axes(
        call.gives(3) ? call.integers(3) : all_axes(static_cast<int>(ends.size())), call.rank());
    const Slicing slicing = slicing_of(call);
    for (size_t i = 0; i < ends.size(); ++i) {
      const int64_t size = call.shape()[axes[i]];
      if (axes[i] < 2 || slicing.step[axes[i]] < 0 || ends[i] <= size / 2) continue;
      ends[i] = ends[i] >= size ? std::numeric_limits<int64_t>::max() : ends[i] - size;
    }
    node.inputs[2] = graph_.add_constant(make_constant(ends));
  }

  // With a -1 in it, it would take another size without an error, and scramble the picture.
  bool free_reshape(const Node& node) const {
    const Dims& in = graph_.shape(node.inputs[0]);
    return graph_.constant(node, 1) == nullptr || in[2] * in[3] == 1;
  }

  Graph& graph_;
  const Uses uses_;
  std::set<int> was_fixed_;
};

// Returns false if a size other than the batch is free already.
bool infer_at_declared_size(Graph& graph) {
  Graph sized = graph;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const Port& port = graph.input_ports[i];
    if (!port.channel_axis) return false;
    Dims shape = *port.shape;
    if (shape[0] == kAnySize) shape[0] = 1;
    if (std::ranges::min(shape) < 1) return false;
    sized.values[graph.inputs[i]].layout = checked_layout(port.dtype, shape);
  }
  fold_constants(sized);
  for (size_t i = 0; i < graph.values.size(); ++i) graph.values[i].layout = sized.values[i].layout;
  return true;
}

}  // namespace

void free_sizes(Graph& graph) {
  const Uses uses(graph);
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    Port& port = graph.input_ports[i];
    if (port.shape && port.shape->size() == 4) {
      port.channel_axis = channel_axis_of(uses, graph.inputs[i]);
    }
  }
  const auto is_conv = [](const Node& node) { return node.is("Conv") || node.is("ConvTranspose"); };
  if (std::ranges::none_of(graph.nodes, is_conv) || !infer_at_declared_size(graph)) return;

  find_shuffles(graph);
  SizeFreer freer(graph);
  bool is_free = true;
  for (size_t i = 0, count = graph.nodes.size(); i < count; ++i) {
    is_free = freer.free(graph.nodes[i]) && is_free;
  }
  for (Value& value : graph.values) {
    if (!value.constant) value.layout.reset();
  }
  graph.tidy();
  if (!is_free) return;
  for (Port& port : graph.input_ports) {
    for (const int axis : {1, 2, 3}) {
      if (axis != port.channel_axis) (*port.shape)[axis] = kAnySize;
    }
  }
  for (Port& port : graph.output_ports) {
    if (!port.shape || port.shape->size() != 4) continue;
    (*port.shape)[2] = (*port.shape)[graph.input_ports[0].channel_axis == 1 ? 3 : 1] = kAnySize;
  }
}

}  // namespace bandloom::graph
