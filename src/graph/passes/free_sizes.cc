// Lets a model that was exported at one size take any, if it can be shown to follow its input.
#include <algorithm>
#include <set>

#include "graph/ops/copies.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/reduce.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"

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

bool has_fixed_sides(const Port& port) {
  return port.channel_axis && *std::min_element(port.shape->begin() + 1, port.shape->end()) > 0;
}

// With its layouts at a multiple of the declared sides.
Graph inferred(Graph graph, int64_t factor) {
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const Port& port = graph.input_ports[i];
    Dims shape = *port.shape;
    if (shape[0] < 1) shape[0] = 1;
    for (const int axis : {1, 2, 3}) shape[axis] *= axis == port.channel_axis ? 1 : factor;
    graph.values[graph.inputs[i]].layout = checked_layout(port.dtype, shape);
  }
  fold_constants(graph);
  return graph;
}

// Such a node takes another size without an error, and crops or scrambles the picture.
bool keeps_a_size(const Node& node, const Graph& small, const Graph& large) {
  if (!node.is("Slice") && !node.is("Resize") && !node.is("Reshape")) return false;
  const Dims& out = small.shape(node.outputs[0]);
  const int rank = small.layout(node.inputs[0]).rank();
  const auto stays = [&](int value, int from_end) {
    return small.shape(value).rbegin()[from_end] == large.shape(value).rbegin()[from_end];
  };
  const int axes = node.is("Reshape") ? std::min({rank, static_cast<int>(out.size()), 1}) : rank;
  for (int i = 0; i < axes; ++i) {
    if (!stays(node.inputs[0], i) && stays(node.outputs[0], i) &&
        (out.rbegin()[i] > 1 || node.is("Slice")))
      return true;
  }
  return false;
}

// Whether a constant is the number of pixels that something is reduced over, as in a variance.
bool counts_pixels(const Graph& small, const Graph& large) {
  constexpr double kLeastTelling = 16;
  std::set<double> counts;
  for (const Node& node : small.nodes) {
    if (!reduction_of(node) || small.layout(node.inputs[0]) == large.layout(node.inputs[0]))
      continue;
    const auto terms = [&](const Graph& graph) {
      return static_cast<double>(graph.layout(node.inputs[0]).element_count()) /
             static_cast<double>(graph.layout(node.outputs[0]).element_count());
    };
    const double n = terms(small);
    if (n != terms(large) && n >= kLeastTelling) counts.insert({n, 1 / n, n / (n - 1)});
  }
  return std::ranges::any_of(small.nodes, [&](const Node& node) {
    return (node.is("Mul") || node.is("Div")) && std::ranges::any_of(node.inputs, [&](int value) {
             const std::optional<float> scalar = scalar_of(small, value);
             return scalar && scalar == scalar_of(large, value) &&
                    std::ranges::any_of(counts, [&](double count) {
                      return static_cast<float>(count) == *scalar && *scalar != 1;
                    });
           });
  });
}

bool follows_its_input(const Graph& graph) {
  const Graph small = inferred(graph, 1);
  try {
    const Graph large = inferred(graph, 2);
    return !counts_pixels(small, large) && std::ranges::none_of(graph.nodes, [&](const Node& node) {
      return keeps_a_size(node, small, large);
    });
  } catch (const Error&) {
    return false;
  }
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
  if (graph.inputs.empty() || std::ranges::none_of(graph.nodes, is_conv) ||
      !std::ranges::all_of(graph.input_ports, has_fixed_sides))
    return;

  Graph freed = graph;
  const Graph declared = inferred(graph, 1);
  for (size_t i = 0; i < graph.values.size(); ++i)
    freed.values[i].layout = declared.values[i].layout;
  find_shuffles(freed);
  undo_baked_sizes(freed);
  for (Value& value : freed.values) {
    if (!value.constant) value.layout.reset();
  }
  if (!follows_its_input(freed)) return;
  graph = std::move(freed);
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
