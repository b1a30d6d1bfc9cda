// Finds a node's operator, among ours and the user's.
#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "core/scratch.h"
#include "graph/lock.h"
#include "graph/ops/operator.h"

namespace bandloom {
namespace graph {
namespace {

constexpr int64_t kMaxReach = 1 << 16;

const std::map<std::string_view, const Operator*>& standard_operators() {
  static const auto by_name = [] {
    std::map<std::string_view, const Operator*> all;
    for (const auto list :
         {elementwise_operators, shape_operators, copy_operators, reduce_operators,
          normalize_operators, conv_operators, pool_operators, matmul_operators, resize_operators,
          quantization_operators, integer_conv_operators, index_operators, einsum_operators,
          grid_sample_operators}) {
      for (const Operator& op : list()) all[op.name] = &op;
    }
    return all;
  }();
  return by_name;
}

// Never destroyed: an operator may hold objects of an interpreter that is gone by then.
auto& custom_operators() {
  static auto* const all =
      new std::map<std::pair<std::string, std::string>, std::shared_ptr<const CustomOp>>;
  return *all;
}

std::vector<ConstView> given_inputs(const Call& call) {
  std::vector<ConstView> given;
  for (size_t i = 0; i < call.in.size(); ++i) {
    if (call.node.has_input(i)) given.push_back(call.in[i]);
  }
  return given;
}

Layouts infer_custom(const Call& call) {
  Layouts inputs;
  for (const ConstView& view : given_inputs(call)) inputs.push_back(view.layout);
  const CustomOp& op = *call.node.custom;
  if (!op.shape && inputs.empty()) fail("an operator without inputs needs a shape rule");
  return op.shape ? op.shape(inputs, call.node.attributes) : Layouts{inputs[0]};
}

void evaluate_custom(const Call& call) {
  call.node.custom->compute(given_inputs(call), call.out, call.node.attributes);
}

}  // namespace

Call call_of(const Graph& graph, const Node& node) {
  Call call{node, std::vector<ConstView>(node.inputs.size())};
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!node.has_input(i)) continue;
    const Constant* const constant = graph.constant(node, i);
    call.in[i] = {constant == nullptr ? nullptr : constant->data.data(),
                  graph.layout(node.inputs[i])};
  }
  return call;
}

Binding bind(const Operator& op, const Call& call) {
  const auto has_elements = [](const View& view) { return view.layout.element_count() > 0; };
  if (std::ranges::none_of(call.out, has_elements)) return {0, [](const Operands&) {}};
  if (op.bind != nullptr) return op.bind(call);
  const Call blank{call.node, call.in, call.out, nullptr, call.max_workers};
  return {0, [blank, evaluate = op.evaluate](const Operands& operands) {
            Call filled = blank;
            filled.executor = &operands.executor;
            for (size_t i = 0; i < filled.in.size(); ++i) filled.in[i].data = operands.in[i];
            for (size_t i = 0; i < filled.out.size(); ++i) filled.out[i].data = operands.out[i];
            evaluate(filled);
          }};
}

void evaluate(const Operator& op, const Call& call) {
  const Binding binding = graph::bind(op, call);
  std::vector<const void*> in(call.in.size());
  std::vector<void*> out(call.out.size());
  std::ranges::transform(call.in, in.begin(), &ConstView::data);
  std::ranges::transform(call.out, out.begin(), &View::data);
  binding.run({in, out, detail::Scratch(binding.workspace_size).span(), *call.executor});
}

int choice_of(const Node& node, const char* name, const std::vector<std::string>& all) {
  const std::string given = node.text(name, all[0]);
  const auto found = std::ranges::find(all, given);
  if (found == all.end()) fail(name, " is ", shown(given), "; it must be one of ", all);
  return static_cast<int>(found - all.begin());
}

const Operator* find_operator(const Node& node) {
  static constexpr Operator kCustom{"", 0, kAnyCount, infer_custom, evaluate_custom};
  if (node.custom) return &kCustom;
  const auto found = standard_operators().find(node.op);
  return node.domain.empty() && found != standard_operators().end() ? found->second : nullptr;
}

std::shared_ptr<const CustomOp> find_custom(const std::string& domain, const std::string& name) {
  const std::scoped_lock lock(shared_mutex());
  const auto found = custom_operators().find({domain, name});
  return found == custom_operators().end() ? nullptr : found->second;
}

}  // namespace graph

void register_op(const std::string& domain, const std::string& name, CustomOp op) {
  if (name.empty() || !op.compute) graph::fail("an operator needs a name and a function");
  if (op.reach && (*op.reach < 0 || *op.reach > graph::kMaxReach)) {
    graph::fail("reach is ", *op.reach, "; it must be from 0 to ", graph::kMaxReach);
  }
  // The one that it replaces is destroyed after the lock is given back.
  auto held = std::make_shared<const CustomOp>(std::move(op));
  const std::scoped_lock lock(graph::shared_mutex());
  graph::custom_operators()[{domain == "ai.onnx" ? "" : domain, name}].swap(held);
}

std::vector<std::string> supported_operators() {
  // Reading a file turns these into others.
  std::vector<std::string> names{
      "Constant",           "ConstantOfShape", "Dropout",  "DynamicQuantizeLinear",
      "LayerNormalization", "ReduceL1",        "ReduceL2", "ReduceLogSum",
      "ReduceLogSumExp",    "ReduceSumSquare", "Sum",      "Upsample"};
  for (const auto& [name, op] : graph::standard_operators()) names.emplace_back(name);
  std::ranges::sort(names);
  return names;
}

}  // namespace bandloom
