#include <algorithm>
#include <map>

#include "graph/engine.h"
#include "graph/ops/operator.h"
#include "graph/passes/passes.h"

namespace bandloom::graph {
namespace {

void list_unsupported(const Graph& graph) {
  constexpr size_t kMostShown = 8;
  std::map<std::pair<std::string, std::string>, std::vector<const Node*>> missing;
  for (const Node& node : graph.nodes) {
    if (find_operator(node) == nullptr) missing[{node.domain, node.op}].push_back(&node);
  }
  if (missing.empty()) return;
  std::string text = "these operators are not supported; register_op can add them:";
  for (const auto& [op, nodes] : missing) {
    for (size_t i = 0; i < std::min(nodes.size(), kMostShown); ++i) {
      text += (i == 0 ? "\n  " : ", ") + graph.describe(*nodes[i]);
    }
    if (nodes.size() > kMostShown) text += concat(" and ", nodes.size() - kMostShown, " more");
  }
  fail(text);
}

void check_arity(const Graph& graph, Node& node) {
  const Operator& op = *find_operator(node);
  while (!node.inputs.empty() && node.inputs.back() == kAbsent) node.inputs.pop_back();
  while (node.outputs.back() == kAbsent) node.outputs.pop_back();
  const size_t required = op.most_inputs == kAnyCount && !node.custom ? node.inputs.size() : 0;
  for (size_t i = 0; i < std::max(op.least_inputs, required); ++i) {
    if (!node.has_input(i)) fail(graph.describe(node), " lacks input ", i + 1);
  }
  if (node.inputs.size() > op.most_inputs) {
    fail(graph.describe(node), " has ", node.inputs.size(), " inputs; the most is ",
         op.most_inputs);
  }
  const size_t most_outputs = node.custom || node.is("Split") ? kAnyCount
                              : node.is("MaxPool")            ? 2
                                                              : 1;
  if (node.outputs.size() > most_outputs) {
    fail(graph.describe(node), " has ", node.outputs.size(), " outputs; the most is ",
         most_outputs);
  }
}

}  // namespace

void prepare(Graph& graph) {
  for (Node& node : graph.nodes) {
    if (node.is("Identity")) check_arity(graph, node);
  }
  graph.tidy();
  list_unsupported(graph);
  for (Node& node : graph.nodes) check_arity(graph, node);
  widen_halves(graph);
  fold_constants(graph);
  drop_subnormal_weights(graph);
}

}  // namespace bandloom::graph
