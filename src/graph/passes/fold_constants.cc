#include <algorithm>

#include "core/context.h"
#include "graph/passes/folder.h"
#include "graph/passes/passes.h"

namespace bandloom::graph {
namespace {

// A larger result is computed in each run, unless it is about as large as what it is made of.
constexpr int64_t kAlwaysFolded = 4 << 20;
constexpr int64_t kMostGrowth = 4;
constexpr int64_t kSpareBytes = 1 << 28;

}  // namespace

Folder::Folder(Graph& graph) : graph_(graph), budget_(kSpareBytes) {
  for (const Value& value : graph.values) {
    if (value.constant) budget_ += 2 * kMostGrowth * value.layout->byte_count();
  }
}

void Folder::visit(Node& node) {
  try {
    infer_and_fold(node);
  } catch (const Error&) {
    detail::rethrow_with(graph_.describe(node));
  }
}

void Folder::infer_and_fold(Node& node) {
  const Operator& op = *find_operator(node);
  bool is_constant = true;
  bool has_parameters = true;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!node.has_input(i)) continue;
    if (!graph_.values[node.inputs[i]].layout) return;
    if (graph_.constant(node, i) != nullptr) continue;
    is_constant = is_constant && !op.reads(i);
    has_parameters = has_parameters && !op.is_parameter(i);
  }
  if (!has_parameters) fail("its shape depends on a tensor that is too large to compute ahead");
  Call call = call_of(graph_, node);
  const Layouts layouts = infer(node, op, call);
  if (is_constant && can_afford(call, layouts)) return fold(node, op, call, layouts);
  const bool may_do_nothing =
      node.is("Cast") || node.is("CastLike") || node.is("Reshape") || node.is("Expand");
  if (may_do_nothing && layouts[0] == call.in[0].layout) node.become("Identity", {node.inputs[0]});
}

Layouts Folder::infer(Node& node, const Operator& op, const Call& call) {
  Layouts layouts = op.infer(call);
  if (layouts.size() < node.outputs.size()) {
    fail("it has ", node.outputs.size(), " outputs, but its operator gives ", layouts.size());
  }
  node.outputs.resize(layouts.size(), kAbsent);
  for (size_t i = 0; i < layouts.size(); ++i) {
    layouts[i] = checked_layout(layouts[i].dtype, layouts[i].shape);
    if (node.outputs[i] == kAbsent) node.outputs[i] = graph_.add_value();
    graph_.values[node.outputs[i]].layout = layouts[i];
  }
  return layouts;
}

bool Folder::can_afford(const Call& call, const Layouts& layouts) {
  int64_t read = 0;
  int64_t written = 0;
  for (const ConstView& view : call.in) read += view.data == nullptr ? 0 : view.layout.byte_count();
  for (const Layout& layout : layouts) written += layout.byte_count();
  if (written > std::min(budget_, std::max(kAlwaysFolded, kMostGrowth * read))) return false;
  budget_ -= written;
  return true;
}

void Folder::fold(const Node& node, const Operator& op, Call& call, const Layouts& layouts) {
  std::vector<ConstantPtr> results;
  for (const Layout& layout : layouts) {
    call.out.push_back(results.emplace_back(std::make_shared<Constant>(layout))->view());
  }
  evaluate(op, call);
  for (size_t i = 0; i < results.size(); ++i) graph_.values[node.outputs[i]].constant = results[i];
  if (!node.is("DequantizeLinear")) return;
  const auto input = [&](size_t i) {
    return node.has_input(i) ? graph_.values[node.inputs[i]].constant : nullptr;
  };
  graph_.values[node.outputs[0]].quantized = {input(0), input(1), input(2),
                                              node.integer("axis", 1)};
}

void fold_constants(Graph& graph) {
  Folder folder(graph);
  for (Node& node : graph.nodes) folder.visit(node);
  graph.tidy();
}

}  // namespace bandloom::graph
