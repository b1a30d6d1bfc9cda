// Older opsets have as attributes much that is now an input, and other rules for a few operators.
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
  std::string_view op;  ///< how its name begins
  int64_t since;
  const char* name;
  size_t input;
};

constexpr std::array<MovedAttribute, 12> kMoved{{{"Clip", 11, "min", 1},
                                                 {"Clip", 11, "max", 2},
                                                 {"Pad", 11, "pads", 1},
                                                 {"Pad", 11, "value", 2},
                                                 {"Slice", 10, "starts", 1},
                                                 {"Slice", 10, "ends", 2},
                                                 {"Slice", 10, "axes", 3},
                                                 {"Split", 13, "split", 1},
                                                 {"Squeeze", 13, "axes", 1},
                                                 {"Unsqueeze", 13, "axes", 1},
                                                 {"Upsample", 9, "scales", 1},
                                                 {"Reduce", 18, "axes", 1}}};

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
    if (!node.op.starts_with(op) || opset >= since || !node.has(name)) continue;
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

// Before opset 7, `b` is lined up with `a` from `axis` on, and not at the end.
int lined_up(Graph& graph, int a, int b, int64_t axis) {
  const auto number = [&](int64_t value) { return graph.add_constant(make_constant({value})); };
  const int sizes = graph.add_node("Shape", {b});
  const int rank = graph.add_node("Shape", {graph.add_node("Shape", {a})});
  const int end = graph.add_node("Add", {graph.add_node("Shape", {sizes}), number(axis)});
  const int missing = graph.add_node("Max", {graph.add_node("Sub", {rank, end}), number(0)});
  const int ones = graph.add_node("Expand", {number(1), missing});
  return graph.add_node("Reshape",
                        {b, graph.add_node("Concat", {sizes, ones}, {{"axis", int64_t{0}}})});
}

void upgrade_from_opset_6(Graph& graph, Node& node) {
  const bool broadcasts = node.integer("broadcast", 0) != 0 && node.has("axis");
  if (node.has_input(0) && node.has_input(1) && (broadcasts || node.is("PRelu"))) {
    node.inputs[1] = lined_up(graph, node.inputs[0], node.inputs[1], node.integer("axis", 1));
  }
  if (node.attributes.erase("broadcast") != 0) node.attributes.erase("axis");
  node.attributes.erase("is_test");
  if (!node.is("Upsample") || node.has("scales")) return;
  if (!node.has("height_scale") || !node.has("width_scale"))
    fail("it needs height_scale and width_scale");
  node.attributes["scales"] =
      std::vector{1.0F, 1.0F, node.get("height_scale", 1.0F), node.get("width_scale", 1.0F)};
}

void upgrade_grid_sample(Node& node) {
  const std::string mode = node.text("mode", "linear");
  node.attributes["mode"] = mode.starts_with("bi") ? mode.substr(2) : mode;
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
  if (opset < 7) upgrade_from_opset_6(graph, node);
  if (opset < 9 && node.is("BatchNormalization")) node.attributes.erase("spatial");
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
  if (node.is("GridSample") && opset < 20) upgrade_grid_sample(node);
  spell_out(graph, node);
  if (node.is("Split") && !node.has_input(1))
    node.attributes["num_outputs"] = std::ssize(node.outputs);
  if (node.is("Cast")) {
    const int64_t code = graph::onnx_code_of(graph::dtype_from_onnx(node.integer("to", 0)));
    node.attributes = {{"to", code}};
  }
  graph.nodes.push_back(std::move(node));
}

}  // namespace bandloom::formats
