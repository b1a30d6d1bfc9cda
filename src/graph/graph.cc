#include "graph/graph.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace bandloom::graph {
namespace {

std::vector<int> producer_indices(const Graph& graph) {
  std::vector<int> producers(graph.values.size(), kAbsent);
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    for (const int value : graph.nodes[index].outputs) {
      if (value != kAbsent && !graph.values[value].constant) producers[value] = index;
    }
  }
  return producers;
}

// Depth first, without recursion, since a chain may be as long as the graph.
std::vector<int> inputs_first(const Graph& graph, const std::vector<int>& producers,
                              const std::vector<int>& roots) {
  enum class Mark : uint8_t { unseen, open, done };
  std::vector<Mark> marks(graph.nodes.size(), Mark::unseen);
  std::vector<int> order;
  std::vector<std::pair<int, size_t>> path;
  const auto visit = [&](int index) {
    if (index == kAbsent || marks[index] == Mark::done) return;
    if (marks[index] == Mark::open) {
      fail("the graph has a cycle through ", graph.describe(graph.nodes[index]));
    }
    marks[index] = Mark::open;
    path.emplace_back(index, 0);
  };
  for (const int root : roots) {
    for (visit(root); !path.empty();) {
      const auto [index, next] = path.back();
      const Node& node = graph.nodes[index];
      if (next == node.inputs.size()) {
        marks[index] = Mark::done;
        order.push_back(index);
        path.pop_back();
      } else {
        ++path.back().second;
        if (node.has_input(next)) visit(producers[node.inputs[next]]);
      }
    }
  }
  return order;
}

}  // namespace

Layout checked_layout(DType dtype, Dims shape) {
  if (shape.size() > kMaxRank) {
    fail("a tensor has ", shape.size(), " axes; the limit is ", kMaxRank);
  }
  double elements = 1;
  for (const int64_t size : shape) {
    if (size < 0) fail("a tensor would have shape ", shape, "; sizes must not be negative");
    elements *= static_cast<double>(std::max<int64_t>(size, 1));
  }
  if (elements > kMaxElements) {
    fail<TooLargeError>("a tensor of shape ", shape, " is over the limit of 2^40 elements");
  }
  return Layout::contiguous(dtype, std::move(shape));
}

void Node::become(std::string type, std::vector<int> operands, Attributes settings) {
  op = std::move(type);
  inputs = std::move(operands);
  attributes = std::move(settings);
}

int Graph::add_value(std::optional<Layout> layout) {
  values.push_back({.layout = std::move(layout)});
  return static_cast<int>(values.size()) - 1;
}

int Graph::add_constant(ConstantPtr constant) {
  const int value = add_value(constant->layout);
  values[value].constant = std::move(constant);
  return value;
}

int Graph::add_node(std::string op, std::vector<int> operands, Attributes attributes,
                    std::optional<Layout> layout) {
  const int value = add_value(std::move(layout));
  nodes.push_back({std::move(op), std::move(operands), {value}, std::move(attributes)});
  return value;
}

std::string Graph::describe(const Node& node) const {
  const bool by_output = node.name.empty() && !node.outputs.empty() && node.outputs[0] != kAbsent;
  const std::string& name = by_output ? values[node.outputs[0]].name : node.name;
  const std::string op = shown(node.domain.empty() ? node.op : node.domain + "." + node.op);
  return concat(op.substr(1, op.size() - 2), " node ", shown(name));
}

void Graph::tidy() {
  const std::vector<int> producers = producer_indices(*this);
  std::vector<int> roots;
  roots.reserve(outputs.size());
  for (const int value : outputs) roots.push_back(producers[value]);
  roots = inputs_first(*this, producers, roots);
  // The file's order is kept where it is a valid one.
  std::ranges::sort(roots);

  std::vector<int> same_as(values.size());
  std::iota(same_as.begin(), same_as.end(), 0);
  std::deque<Node> kept;
  for (const int index : inputs_first(*this, producers, roots)) {
    Node& node = nodes[index];
    for (int& value : node.inputs) value = value == kAbsent ? value : same_as[value];
    if (node.is("Identity")) {
      same_as[node.outputs[0]] = node.inputs[0];
    } else {
      kept.push_back(std::move(node));
    }
  }
  nodes = std::move(kept);
  for (int& value : outputs) value = same_as[value];
}

Uses::Uses(Graph& graph)
    : producers_(graph.values.size()),
      users_(graph.values.size()),
      is_output_(graph.values.size()) {
  for (Node& node : graph.nodes) {
    for (const int value : node.inputs) {
      if (value != kAbsent) users_[value].push_back(&node);
    }
    for (const int value : node.outputs) {
      if (value != kAbsent) producers_[value] = &node;
    }
  }
  for (const int value : graph.outputs) is_output_[value] = true;
}

Node* Uses::producer(int value) const {
  return value == kAbsent || value >= std::ssize(producers_) ? nullptr : producers_[value];
}

Node* Uses::producer(int value, std::string_view op) const {
  Node* const node = producer(value);
  return node != nullptr && node->is(op) ? node : nullptr;
}

Node* Uses::sole_user(int value) const {
  return users_[value].size() == 1 && !is_output_[value] ? users_[value][0] : nullptr;
}

}  // namespace bandloom::graph
