// Older opsets have as attributes much that is now an input, and a few operators that others cover.
#include <algorithm>
#include <array>
#include <utility>

#include "formats/onnx.h"

namespace bandloom::formats {
namespace {

using detail::fail;
using graph::ConstantPtr;
using graph::Graph;
using graph::kAbsent;
using graph::make_constant;
using graph::Node;

struct MovedAttribute {
  std::string_view op;
  int64_t since;
  const char* name;
  size_t input;
};

constexpr std::array<MovedAttribute, 16> kMoved{{{"Clip", 11, "min", 1},
                                                 {"Clip", 11, "max", 2},
                                                 {"Pad", 11, "pads", 1},
                                                 {"Pad", 11, "value", 2},
                                                 {"Slice", 10, "starts", 1},
                                                 {"Slice", 10, "ends", 2},
                                                 {"Slice", 10, "axes", 3},
                                                 {"Split", 13, "split", 1},
                                                 {"Squeeze", 13, "axes", 1},
                                                 {"Unsqueeze", 13, "axes", 1},
                                                 {"ReduceSum", 13, "axes", 1},
                                                 {"ReduceMean", 18, "axes", 1},
                                                 {"ReduceL2", 18, "axes", 1},
                                                 {"ReduceProd", 18, "axes", 1},
                                                 {"ReduceMin", 18, "axes", 1},
                                                 {"ReduceMax", 18, "axes", 1}}};

ConstantPtr as_constant(const Attribute& attribute) {
  if (const auto* value = std::get_if<float>(&attribute))
    return make_constant(DType::f32, {}, {*value});
  if (const auto* values = std::get_if<Dims>(&attribute)) return make_constant(*values);
  if (const auto* value = std::get_if<int64_t>(&attribute))
    return graph::copy_of({value, {DType::i64, {}, {}}});
  const auto* values = std::get_if<std::vector<float>>(&attribute);
  if (values == nullptr) fail("strings are not supported");
  return graph::copy_of({values->data(), Layout::contiguous(DType::f32, {std::ssize(*values)})});
}

void move_attributes(Graph& graph, Node& node, int64_t opset) {
  for (const auto& [op, since, name, input] : kMoved) {
    if (node.op != op || opset >= since || !node.has(name)) continue;
    node.inputs.resize(std::max(node.inputs.size(), input + 1), kAbsent);
    node.inputs[input] = graph.add_constant(as_constant(node.attributes.extract(name).mapped()));
  }
}

void upgrade_resize(const Graph& graph, Node& node, int64_t opset) {
  if (node.is("Upsample") || opset < 11) {
    if (node.inputs.size() != 2) fail("it must have two inputs");
    // Its nearest pixel was the one before when growing, and the one after when shrinking.
    const graph::Constant* const scales = graph.constant(node, 1);
    const bool shrinks =
        scales != nullptr && std::ranges::any_of(graph::reals_of(scales->view()),
                                                 [](double scale) { return scale < 1; });
    const std::string mode = node.text("mode", "nearest");
    node.become("Resize", {node.inputs[0], kAbsent, node.inputs[1]},
                {{"mode", mode == "bilinear" ? "linear" : mode},
                 {"coordinate_transformation_mode", "asymmetric"},
                 {"nearest_mode", shrinks ? "ceil" : "floor"}});
  }
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    const graph::Constant* const constant = graph.constant(node, i);
    if (constant != nullptr && constant->count() == 0) node.inputs[i] = kAbsent;
  }
}

// It took all axes from `axis` on as one.
void upgrade_softmax(Graph& graph, Node& node) {
  const int64_t axis = node.integer("axis", 1);
  if (axis == -1) return;
  const int rows = graph.add_node("Flatten", node.inputs, {{"axis", axis}});
  node.become("Reshape", {graph.add_node("Softmax", {rows}), graph.add_node("Shape", node.inputs)});
}

void spell_out_length(Graph& graph, Node& node) {
  node.inputs[0] = graph.add_node("Mul", {node.inputs[0], node.inputs[0]});
  node.become("Sqrt", {graph.add_node("ReduceSum", node.inputs, node.attributes)});
}

void spell_out_layer_norm(Graph& graph, Node& node) {
  const int x = node.inputs[0];
  const auto scalar = [&](DType dtype, double value) {
    return graph.add_constant(make_constant(dtype, {}, {value}));
  };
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
  for (size_t i = 1; i < node.outputs.size(); ++i) {
    if (node.outputs[i] != kAbsent)
      graph.nodes.push_back({"Identity", {i == 1 ? mean : inverse}, {node.outputs[i]}});
  }
  node.outputs.resize(1);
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

void add_upgraded(Graph& graph, Node node, int64_t opset, ConstantPtr value) {
  if (node.custom || !node.domain.empty()) return graph.nodes.push_back(std::move(node));
  if (node.is("Constant")) {
    if (!value && node.attributes.size() != 1) fail("it has no value of a kind that is supported");
    graph::Value& result = graph.values[node.outputs[0]];
    result.constant = value ? std::move(value) : as_constant(node.attributes.begin()->second);
    result.layout = result.constant->layout;
    if (node.outputs.size() > 1) fail("it must have one output");
    return;
  }
  move_attributes(graph, node, opset);
  if (node.is("ConstantOfShape") && node.has_input(0)) {
    if (!value) value = make_constant(DType::f32, {}, {0});
    if (value->count() != 1) fail("its value must be one number");
    const int scalar =
        graph.add_constant(graph::copy_of({value->data.data(), {value->layout.dtype, {}, {}}}));
    node.become("Expand", {scalar, node.inputs[0]});
  }
  if (node.is("Upsample") || node.is("Resize")) upgrade_resize(graph, node, opset);
  if (node.is("Softmax") && opset < 13) upgrade_softmax(graph, node);
  if (node.is("ReduceL2") && node.has_input(0)) spell_out_length(graph, node);
  if (node.is("LayerNormalization") && node.has_input(1)) spell_out_layer_norm(graph, node);
  if (node.is("Sum") || node.is("Min") || node.is("Max")) make_binary(graph, node);
  if (node.is("Split") && !node.has_input(1))
    node.attributes["num_outputs"] = std::ssize(node.outputs);
  if (node.is("Cast")) {
    const int64_t code = graph::onnx_code_of(graph::dtype_from_onnx(node.integer("to", 0)));
    node.attributes = {{"to", code}};
  }
  graph.nodes.push_back(std::move(node));
}

}  // namespace bandloom::formats
