#include "core/element.h"
#include "graph/passes/passes.h"

namespace bandloom::graph {
namespace {

using detail::is_half;

Attributes cast_to(DType dtype) {
  return {{"to", onnx_code_of(dtype)}};
}

}  // namespace

void widen_halves(Graph& graph) {
  for (Value& value : graph.values) {
    if (!value.constant || !is_half(value.layout->dtype)) continue;
    value.constant =
        make_constant(DType::f32, value.layout->shape, reals_of(value.constant->view()));
    value.layout = value.constant->layout;
  }
  for (Node& node : graph.nodes) {
    if (node.is("Cast") && is_half(dtype_from_onnx(node.integer("to", 0)))) {
      node.attributes = cast_to(DType::f32);
    }
  }
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    if (!is_half(graph.input_ports[i].dtype)) continue;
    const int narrow = graph.add_value();
    graph.nodes.push_front({"Cast", {narrow}, {graph.inputs[i]}, cast_to(DType::f32)});
    graph.inputs[i] = narrow;
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const DType dtype = graph.output_ports[i].dtype;
    if (is_half(dtype))
      graph.outputs[i] = graph.add_node("Cast", {graph.outputs[i]}, cast_to(dtype));
  }
  graph.tidy();
}

}  // namespace bandloom::graph
