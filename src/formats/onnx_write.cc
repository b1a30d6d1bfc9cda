// Writes a graph as one ModelProto, with all its data inside.
#include <set>

#include "formats/onnx.h"
#include "formats/onnx_fields.h"
#include "formats/protobuf.h"

namespace bandloom::formats {
namespace {

using graph::Graph;
using graph::Node;

FieldWriter write_attribute(const std::string& name, const Attribute& attribute) {
  namespace f = field::attribute;
  namespace type = field::attribute_type;
  FieldWriter out;
  out.bytes(f::name, name);
  if (const auto* real = std::get_if<float>(&attribute)) {
    out.real(f::f, *real).integer(f::type, type::real);
  } else if (const auto* integer = std::get_if<int64_t>(&attribute)) {
    out.integer(f::i, *integer).integer(f::type, type::integer);
  } else if (const auto* text = std::get_if<std::string>(&attribute)) {
    out.bytes(f::s, *text).integer(f::type, type::text);
  } else if (const auto* integers = std::get_if<Dims>(&attribute)) {
    for (const int64_t value : *integers) out.integer(f::ints, value);
    out.integer(f::type, type::integers);
  } else {
    for (const float value : std::get<std::vector<float>>(attribute)) out.real(f::floats, value);
    out.integer(f::type, type::reals);
  }
  return out;
}

FieldWriter write_port(const Port& port) {
  namespace f = field::port;
  FieldWriter shape;
  for (const int64_t size : port.shape.value_or(Dims{})) {
    shape.message(f::dim,
                  size == kAnySize ? FieldWriter() : FieldWriter().integer(f::dim_value, size));
  }
  FieldWriter tensor;
  tensor.integer(f::elem_type, graph::onnx_code_of(port.dtype));
  if (port.shape) tensor.message(f::shape, shape);
  return FieldWriter()
      .bytes(f::name, port.name)
      .message(f::type, FieldWriter().message(f::tensor_type, tensor));
}

class GraphWriter {
 public:
  explicit GraphWriter(const Graph& graph) : graph_(graph) {
    namespace f = field::graph;
    out.bytes(f::name, "main");
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      taken_.insert(names_[graph.inputs[i]] = graph.input_ports[i].name);
      out.message(f::input, write_port(graph.input_ports[i]));
    }
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
      taken_.insert(graph.output_ports[i].name);
      out.message(f::output, write_port(graph.output_ports[i]));
      if (!graph.constant(graph.outputs[i]))
        names_.try_emplace(graph.outputs[i], graph.output_ports[i].name);
    }
    for (const Node& node : graph.nodes) write_node(node);
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
      const std::string& name = name_of(graph.outputs[i]);
      if (name == graph.output_ports[i].name) continue;
      out.message(f::node, FieldWriter()
                               .bytes(field::node::op_type, "Identity")
                               .bytes(field::node::input, name)
                               .bytes(field::node::output, graph.output_ports[i].name));
    }
  }

  FieldWriter out;

 private:
  // A constant is written when it is first named.
  const std::string& name_of(int value) {
    namespace f = field::tensor;
    const auto [entry, is_new] = names_.try_emplace(value);
    std::string& name = entry->second;
    if (!is_new || value == graph::kAbsent) return name;
    name = graph_.values[value].name;
    if (name.empty()) name = detail::concat("tensor_", value);
    while (!taken_.insert(name).second) name += '_';
    if (const graph::Constant* const constant = graph_.constant(value)) {
      FieldWriter tensor;
      for (const int64_t size : constant->layout.shape) tensor.integer(f::dims, size);
      tensor.integer(f::data_type, graph::onnx_code_of(constant->layout.dtype))
          .bytes(f::name, name);
      tensor.bytes(f::raw_data,
                   {constant->as<char>(), static_cast<size_t>(constant->layout.byte_count())});
      out.message(field::graph::initializer, tensor);
    }
    return name;
  }

  void write_node(const Node& node) {
    namespace f = field::node;
    FieldWriter message;
    for (const int value : node.inputs) message.bytes(f::input, name_of(value));
    for (const int value : node.outputs) message.bytes(f::output, name_of(value));
    message.bytes(f::name, node.name).bytes(f::op_type, node.op).bytes(f::domain, node.domain);
    if (node.pooling != graph::Pooling::plain) {
      message.bytes(f::doc_string, kPoolingNotes.at(static_cast<size_t>(node.pooling)));
    }
    for (const auto& [name, attribute] : node.attributes) {
      message.message(f::attribute, write_attribute(name, attribute));
    }
    out.message(field::graph::node, message);
  }

  const Graph& graph_;
  std::map<int, std::string> names_;
  std::set<std::string> taken_;
};

}  // namespace

std::string write_onnx(const OnnxModel& model) {
  namespace f = field::model;
  // The oldest that has the nodes' form, for the sake of older runtimes.
  std::map<std::string, int64_t> opsets = model.opsets;
  int64_t& opset = opsets[""] = 19;
  for (const Node& node : model.graph.nodes) {
    const bool is_late = node.is("SpaceToDepth") && node.has("mode");
    opset = std::max<int64_t>(opset, is_late                                    ? 28
                                     : node.is("Swish")                         ? 24
                                     : node.is("Gelu") || node.is("GridSample") ? 20
                                                                                : 0);
  }
  FieldWriter out;
  out.integer(f::ir_version, opset > 20 ? 12 : 9).bytes(f::producer_name, "bandloom");
  out.message(f::graph, GraphWriter(model.graph).out);
  for (const auto& [domain, version] : opsets) {
    out.message(
        f::opset_import,
        FieldWriter().bytes(field::entry::key, domain).integer(field::entry::value, version));
  }
  for (const auto& [key, value] : model.metadata) {
    out.message(f::metadata_props,
                FieldWriter().bytes(field::entry::key, key).bytes(field::entry::value, value));
  }
  if (std::ssize(out.text()) > kMaxOnnxBytes) detail::fail("the model is over the limit of 2 GiB");
  return out.text();
}

}  // namespace bandloom::formats
