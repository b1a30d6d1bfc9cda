#include "graph/sizes/probes.h"

#include <algorithm>
#include <utility>

#include "graph/passes/passes.h"

namespace bandloom::graph {

Probes::Probes(Graph& graph, const std::vector<std::vector<Dims>>& shapes) : graph_(graph) {
  for (const std::vector<Dims>& inputs : shapes) {
    Graph& sized = sized_.emplace_back();
    sized.values = graph.values;
    for (size_t i = 0; i < inputs.size(); ++i) {
      sized.values[graph.inputs[i]].layout = checked_layout(graph.input_ports[i].dtype, inputs[i]);
    }
    folders_.emplace_back(sized);
  }
  Graph& first = sized_[0];
  for (Node node : graph.nodes) folders_[0].visit(node);
  // A shuffle that is spelled out has all its sizes baked in, and needs none of them.
  first.nodes = std::move(graph.nodes);
  first.outputs = graph.outputs;
  for (size_t i = 0; i < graph.values.size(); ++i) {
    std::swap(first.values[i].constant, graph.values[i].constant);
  }
  find_shuffles(first);
  for (size_t i = 0; i < graph.values.size(); ++i) {
    std::swap(first.values[i].constant, graph.values[i].constant);
  }
  graph.nodes = std::exchange(first.nodes, {});
}

void Probes::infer(const Node& node) {
  for (int probe = 1; probe < count(); ++probe) {
    Node copy = node;
    folders_[probe].visit(copy);
    for (const int value : node.outputs) {
      if (value != kAbsent && sized_[probe].layout(value).rank() != rank(value)) {
        fail("its rank depends on the size");
      }
    }
  }
}

double Probes::product(const std::vector<Side>& sides, int probe) const {
  double result = 1;
  for (const Side side : sides) result *= static_cast<double>(size(side, probe));
  return result;
}

Motion Probes::motion(Side side) const {
  Motion bits = 0;
  for (int probe = 1; probe < count(); ++probe) {
    if (size(side, probe) != size(side)) bits |= 1U << (probe - 1);
  }
  return bits;
}

Motion Probes::motion(int value) const {
  Motion bits = 0;
  for (int axis = 0; axis < rank(value); ++axis) bits |= motion({value, axis});
  return bits;
}

std::vector<Side> Probes::moving_sides(int value) const {
  std::vector<Side> sides;
  for (int axis = 0; axis < rank(value); ++axis) {
    if (motion({value, axis}) != 0) sides.push_back({value, axis});
  }
  return sides;
}

Dims Probes::integers(int value, int probe) const {
  const Constant* const constant = sized_[probe].constant(value);
  if (constant == nullptr) fail("its shape depends on a tensor that is too large to compute ahead");
  return integers_of(constant->view());
}

bool Probes::is_baked(int value, size_t entry) const {
  const Dims first = integers(value);
  for (int probe = 1; probe < count(); ++probe) {
    const Dims other = integers(value, probe);
    if (other.size() != first.size() || other[entry] != first[entry]) return false;
  }
  return true;
}

// A probe may have added values of its own, for outputs that a node leaves out.
int Probes::add_value(const Value& value) {
  size_t index = graph_.values.size();
  for (const Graph& sized : sized_) index = std::max(index, sized.values.size());
  const auto add_to = [&](Graph& graph) {
    graph.values.resize(index);
    graph.values.push_back(value);
  };
  add_to(graph_);
  std::ranges::for_each(sized_, add_to);
  return static_cast<int>(index);
}

int Probes::add_constant(const ConstantPtr& constant) {
  return add_value({.layout = constant->layout, .constant = constant});
}

int Probes::add_node(std::string op, std::vector<int> operands, Attributes attributes) {
  const int value = add_value({});
  Node node{std::move(op), std::move(operands), {value}, std::move(attributes)};
  const Node& added = graph_.nodes.emplace_back(node);
  folders_[0].visit(node);
  infer(added);
  return value;
}

int Probes::add_product(const std::vector<Side>& sides) {
  int result = kAbsent;
  for (const auto [value, axis] : sides) {
    const int one =
        add_node("Shape", {value}, {{"start", int64_t{axis}}, {"end", int64_t{axis} + 1}});
    result = result == kAbsent ? one : add_node("Mul", {result, one});
  }
  return result;
}

int Probes::add_replaced(int vector, const std::map<size_t, int>& entries) {
  if (entries.empty()) return vector;
  const Dims given = integers(vector);
  std::vector<int> parts;
  for (int64_t i = 0; i < std::ssize(given); ++i) {
    if (const auto found = entries.find(i); found != entries.end()) {
      parts.push_back(found->second);
    } else if (graph_.constant(vector) != nullptr) {
      parts.push_back(add_integers({given[i]}));
    } else {
      parts.push_back(add_node("Gather", {vector, add_integers({i})}));
    }
  }
  return add_node("Concat", std::move(parts), {{"axis", int64_t{0}}});
}

}  // namespace bandloom::graph
