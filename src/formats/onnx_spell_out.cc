// Operators that a few others make up. The passes fuse those again where that gains.
#include "formats/onnx.h"

namespace bandloom::formats {
namespace {

using detail::fail;
using graph::Graph;
using graph::kAbsent;
using graph::make_constant;
using graph::Node;

int add_scalar(Graph& graph, DType dtype, double value) {
  return graph.add_constant(make_constant(dtype, {}, {value}));
}

// Lets the node's outputs after the first be these values.
void give_further_outputs(Graph& graph, Node& node, const std::vector<int>& values) {
  if (node.outputs.size() > values.size() + 1) fail("it has too many outputs");
  for (size_t i = 1; i < node.outputs.size(); ++i) {
    if (node.outputs[i] == kAbsent) continue;
    graph.nodes.push_back({"Identity", {values[i - 1]}, {node.outputs[i]}});
  }
  node.outputs.resize(1);
}

int reduced_like(Graph& graph, const Node& node, const char* op, int x) {
  std::vector<int> operands = node.inputs;
  operands[0] = x;
  return graph.add_node(op, operands, node.attributes);
}

// `last(sum(first(x)))`, where Mul squares.
void spell_out_sum(Graph& graph, Node& node, std::string_view first, const char* last) {
  const std::vector<int> operands(first == "Mul" ? 2 : 1, node.inputs[0]);
  const int terms = graph.add_node(std::string(first), operands);
  node.become(last, {reduced_like(graph, node, "ReduceSum", terms)});
}

// The largest term is taken out first, so that no exponential overflows.
void spell_out_log_sum_exp(Graph& graph, Node& node) {
  const int x = node.inputs[0];
  const int zero = graph.add_node("CastLike", {add_scalar(graph, DType::f32, 0), x});
  Node keeping = node;
  keeping.attributes["keepdims"] = int64_t{1};
  const int largest = reduced_like(graph, keeping, "ReduceMax", x);
  const int is_finite = graph.add_node("Equal", {graph.add_node("Sub", {largest, largest}), zero});
  const int most = graph.add_node("Where", {is_finite, largest, zero});
  const int terms = graph.add_node("Exp", {graph.add_node("Sub", {x, most})});
  const int rest = graph.add_node("Log", {reduced_like(graph, node, "ReduceSum", terms)});
  node.become("Add", {rest, reduced_like(graph, node, "ReduceMax", most)});
}

void spell_out_dynamic_quantize(Graph& graph, Node& node) {
  const int x = node.inputs[0];
  const int zero = add_scalar(graph, DType::f32, 0);
  const int top = add_scalar(graph, DType::f32, 255);
  const Attributes to_scalar{{"keepdims", int64_t{0}}};
  const int least = graph.add_node("Min", {graph.add_node("ReduceMin", {x}, to_scalar), zero});
  const int most = graph.add_node("Max", {graph.add_node("ReduceMax", {x}, to_scalar), zero});
  // An input of zeros gets a scale of 1.
  const int range = graph.add_node(
      "Where", {graph.add_node("Equal", {most, least}), top, graph.add_node("Sub", {most, least})});
  const int scale = graph.add_node("Div", {range, top});
  const int zero_point = graph.add_node("QuantizeLinear", {graph.add_node("Neg", {least}), scale});
  give_further_outputs(graph, node, {scale, zero_point});
  node.become("QuantizeLinear", {x, scale, zero_point});
}

void spell_out_dropout(Graph& graph, Node& node) {
  const graph::Constant* const trains = graph.constant(node, 2);
  if (node.has_input(2) &&
      (trains == nullptr || graph::reals_of(trains->view()) != std::vector{0.0})) {
    fail("training mode is not supported");
  }
  const int x = node.inputs[0];
  const int all = add_scalar(graph, DType::boolean, 1);
  give_further_outputs(graph, node,
                       {graph.add_node("Expand", {all, graph.add_node("Shape", {x})})});
  node.become("Identity", {x});
}

void spell_out_layer_norm(Graph& graph, Node& node) {
  const int x = node.inputs[0];
  const auto scalar = [&](DType dtype, double value) { return add_scalar(graph, dtype, value); };
  const int64_t axis = node.integer("axis", -1);
  const int end =
      axis < 0 ? scalar(DType::i64, 0) : graph.add_node("Size", {graph.add_node("Shape", {x})});
  const int axes = graph.add_node(
      "Range", {scalar(DType::i64, static_cast<double>(axis)), end, scalar(DType::i64, 1)});
  const int mean = graph.add_node("ReduceMean", {x, axes});
  const int centred = graph.add_node("Sub", {x, mean});
  const int variance =
      graph.add_node("ReduceMean", {graph.add_node("Mul", {centred, centred}), axes});
  const int floored =
      graph.add_node("Add", {variance, scalar(DType::f32, node.get("epsilon", 1e-5F))});
  const int inverse = graph.add_node("Reciprocal", {graph.add_node("Sqrt", {floored})});
  give_further_outputs(graph, node, {mean, inverse});
  const int scaled =
      graph.add_node("Mul", {graph.add_node("Mul", {centred, inverse}), node.inputs[1]});
  node.has_input(2) ? node.become("Add", {scaled, node.inputs[2]})
                    : node.become("Identity", {scaled});
}

void make_binary(Graph& graph, Node& node) {
  if (node.inputs.size() == 1) return node.become("Identity", node.inputs);
  if (node.is("Sum")) node.op = "Add";
  for (; node.inputs.size() > 2; node.inputs.pop_back()) {
    node.inputs[0] = graph.add_node(node.op, {node.inputs[0], node.inputs.back()});
  }
}

}  // namespace

void spell_out(Graph& graph, Node& node) {
  if (!node.has_input(0)) return;
  const size_t first = graph.nodes.size();
  if (node.is("ReduceL1")) spell_out_sum(graph, node, "Abs", "Identity");
  if (node.is("ReduceL2")) spell_out_sum(graph, node, "Mul", "Sqrt");
  if (node.is("ReduceSumSquare")) spell_out_sum(graph, node, "Mul", "Identity");
  if (node.is("ReduceLogSum")) spell_out_sum(graph, node, "Identity", "Log");
  if (node.is("ReduceLogSumExp")) spell_out_log_sum_exp(graph, node);
  if (node.is("DynamicQuantizeLinear")) spell_out_dynamic_quantize(graph, node);
  if (node.is("Dropout")) spell_out_dropout(graph, node);
  if (node.is("LayerNormalization") && node.has_input(1)) spell_out_layer_norm(graph, node);
  if (node.is("Sum") || node.is("Min") || node.is("Max")) make_binary(graph, node);
  // An error in one of the parts must lead to the node that the file has.
  for (size_t part = first; part < graph.nodes.size(); ++part) {
    const std::string& name = node.name.empty() ? graph.values[node.outputs[0]].name : node.name;
    graph.nodes[part].name = detail::concat(name, "/part", part);
  }
}

}  // namespace bandloom::formats
