// Reads a ModelProto into a graph.
#include <algorithm>
#include <unordered_map>
#include <utility>

#include "core/warnings.h"
#include "formats/files.h"
#include "formats/onnx.h"
#include "formats/onnx_fields.h"
#include "formats/protobuf.h"
#include "graph/ops/operator.h"

namespace bandloom::formats {
namespace {

using detail::fail;
using detail::shown;
using graph::ConstantPtr;
using graph::kAbsent;
using graph::Node;

std::vector<std::string_view> all_of(std::string_view message, int64_t number) {
  std::vector<std::string_view> found;
  for (FieldReader reader(message); reader.next();) {
    if (reader.number() == number) found.push_back(reader.bytes());
    if (std::ssize(found) > 4 * graph::kMaxNodes)
      fail("it has a list over the limit of ", 4 * graph::kMaxNodes);
  }
  return found;
}

std::optional<std::string_view> last_of(std::string_view message, int64_t number) {
  const std::vector<std::string_view> found = all_of(message, number);
  return found.empty() ? std::nullopt : std::optional(found.back());
}

std::string text_of(std::string_view message, int64_t number) {
  return std::string(last_of(message, number).value_or(""));
}

int64_t integer_of(std::string_view message, int64_t number, int64_t otherwise) {
  for (FieldReader reader(message); reader.next();) {
    if (reader.number() == number) otherwise = reader.integer();
  }
  return otherwise;
}

std::string domain_of(std::string_view message, int64_t number) {
  const std::string domain = text_of(message, number);
  return domain == "ai.onnx" ? "" : domain;
}

Port read_port(std::string_view message) {
  namespace f = field::port;
  Port port{text_of(message, f::name)};
  const auto type = last_of(message, f::type);
  if (!type || type->empty()) return port;
  with_context(shown(port.name), [&] {
    const auto tensor = last_of(*type, f::tensor_type);
    if (!tensor) fail("it is not a tensor");
    const int64_t code = integer_of(*tensor, f::elem_type, 0);
    if (code != 0) port.dtype = graph::dtype_from_onnx(code);
    const auto shape = last_of(*tensor, f::shape);
    if (!shape) return;
    Dims& sizes = port.shape.emplace();
    for (const std::string_view dim : all_of(*shape, f::dim)) {
      sizes.push_back(std::max(integer_of(dim, f::dim_value, kAnySize), kAnySize));
    }
    Dims least = sizes;
    std::ranges::replace(least, kAnySize, 1);
    graph::checked_layout(port.dtype, least);
    // Some converters write a free size of a picture as 0.
    if (sizes.size() == 4 && std::ranges::count(sizes, 0) > 1)
      std::ranges::replace(sizes, 0, kAnySize);
  });
  return port;
}

// Empty for the kinds that no operator of ours takes, such as graphs.
std::optional<Attribute> read_attribute(std::string_view message) {
  namespace f = field::attribute;
  float real = 0;
  std::string reals;
  Dims integers;
  for (FieldReader reader(message); reader.next();) {
    if (reader.number() == f::f) real = reader.real();
    if (reader.number() == f::floats) reader.append_fixed(reals);
    if (reader.number() == f::ints) reader.append_integers(integers);
  }
  switch (integer_of(message, f::type, 0)) {
    case field::attribute_type::real:
      return real;
    case field::attribute_type::integer:
      return integer_of(message, f::i, 0);
    case field::attribute_type::text:
      return text_of(message, f::s);
    case field::attribute_type::integers:
      return integers;
    case field::attribute_type::reals:
      return graph::floats_of(
          {reals.data(), Layout::contiguous(DType::f32, {std::ssize(reals) / 4})});
    default:
      return std::nullopt;
  }
}

// torch has no adaptive pool to export, and writes a plain one. Its tracing exporter then leaves
// out `ceil_mode`, and its default exporter records the line of Python that made each node.
graph::Pooling pooling_of(const Node& node, std::string_view message, bool is_from_torch) {
  using enum graph::Pooling;
  const auto* const note =
      std::ranges::find(kPoolingNotes, text_of(message, field::node::doc_string));
  if (note != kPoolingNotes.begin() && note != kPoolingNotes.end()) {
    return static_cast<graph::Pooling>(note - kPoolingNotes.begin());
  }
  if (!is_from_torch) return plain;
  if (!node.has("auto_pad")) return node.has("ceil_mode") ? plain : adaptive;
  if (node.is("MaxPool")) {
    return node.name.find("with_indices") != std::string::npos && node.outputs.size() == 1
               ? adaptive
               : plain;
  }
  for (const std::string_view entry : all_of(message, field::node::metadata_props)) {
    if (text_of(entry, field::entry::key) != "pkg.torch.onnx.stack_trace") continue;
    const std::string trace = text_of(entry, field::entry::value);
    const std::string_view frame = std::string_view(trace).substr(trace.rfind("File \"") + 1);
    const auto has = [&](std::string_view text) { return frame.find(text) != frame.npos; };
    if (has("adaptive_avg_pool") || (has("interpolate(") && !has("avg_pool"))) return adaptive;
    if (has("avg_pool")) return plain;
  }
  return unknown;
}

class GraphReader {
 public:
  GraphReader(graph::Graph& graph, const Source& source, int64_t opset, bool is_from_torch)
      : graph_(graph), source_(source), opset_(opset), is_from_torch_(is_from_torch) {}

  void read(std::string_view message) {
    namespace f = field::graph;
    if (last_of(message, f::sparse_initializer))
      fail("it has a sparse initializer; store it as a dense one");
    for (const std::string_view tensor : all_of(message, f::initializer)) {
      auto [name, constant] = read_onnx_tensor(tensor, source_);
      graph::Value& value = graph_.values[define(name)];
      value.layout = constant->layout;
      value.constant = std::move(constant);
    }
    for (const std::string_view input : all_of(message, f::input)) {
      // Old files list their weights as inputs too.
      const auto known = ids_.find(text_of(input, field::port::name));
      if (known != ids_.end() && graph_.constant(known->second) != nullptr) continue;
      graph_.inputs.push_back(define(graph_.input_ports.emplace_back(read_port(input)).name));
    }
    const std::vector<std::string_view> nodes = all_of(message, f::node);
    if (std::ssize(nodes) > graph::kMaxNodes)
      fail("it has ", nodes.size(), " nodes; the limit is ", graph::kMaxNodes);
    // The nodes may come in any order.
    for (const std::string_view node : nodes) {
      for (const std::string_view name : all_of(node, field::node::output)) {
        if (!name.empty()) define(std::string(name));
      }
    }
    for (const std::string_view node : nodes) read_node(node);
    for (const std::string_view output : all_of(message, f::output)) {
      graph_.outputs.push_back(find(graph_.output_ports.emplace_back(read_port(output)).name));
    }
    if (graph_.outputs.empty()) fail("it has no output");
  }

 private:
  int define(const std::string& name) {
    const int value = graph_.add_value();
    if (!ids_.try_emplace(name, value).second) fail("tensor ", shown(name), " is defined twice");
    graph_.values[value].name = name;
    return value;
  }

  int find(const std::string& name) const {
    const auto found = ids_.find(name);
    if (found == ids_.end()) fail("tensor ", shown(name), " is read, but nothing defines it");
    return found->second;
  }

  std::vector<int> find_all(std::string_view node, int64_t number) const {
    std::vector<int> values;
    for (const std::string_view name : all_of(node, number)) {
      values.push_back(name.empty() ? kAbsent : find(std::string(name)));
    }
    return values;
  }

  void read_node(std::string_view message) {
    namespace f = field::node;
    Node node{.op = text_of(message, f::op_type),
              .outputs = find_all(message, f::output),
              .name = text_of(message, f::name),
              .domain = domain_of(message, f::domain)};
    node.custom = graph::find_custom(node.domain, node.op);
    with_context(graph_.describe(node), [&] {
      if (node.outputs.empty() || node.outputs[0] == kAbsent) fail("it has no first output");
      node.inputs = find_all(message, f::input);
      ConstantPtr value;
      for (const std::string_view attribute : all_of(message, f::attribute)) {
        const std::string name = text_of(attribute, field::attribute::name);
        const auto tensor = last_of(attribute, field::attribute::t);
        if (tensor && name == "value") value = read_onnx_tensor(*tensor, source_).constant;
        if (auto plain = read_attribute(attribute)) node.attributes[name] = *std::move(plain);
      }
      if (node.is("MaxPool") || node.is("AveragePool")) {
        // Before opset 10 no pool has a `ceil_mode`.
        node.pooling = pooling_of(node, message, is_from_torch_ && opset_ >= 10);
      }
      add_upgraded(graph_, std::move(node), opset_, value);
    });
  }

  graph::Graph& graph_;
  const Source& source_;
  int64_t opset_;
  bool is_from_torch_;
  std::unordered_map<std::string, int> ids_;
};

// Files that are often taken for a model.
constexpr std::string_view kHowToConvert = R"(. To convert an upscaler, run
`pip install spandrel onnx onnxscript`, and then this in Python, with your file's name:

    import spandrel, torch
    loaded = spandrel.ModelLoader().load_from_file("model.pth").eval()
    example = torch.rand(1, loaded.input_channels, 64, 64)
    torch.onnx.export(loaded.model, (example,), "model.onnx", dynamo=False,
                      input_names=["x"], dynamic_axes={"x": {2: "height", 3: "width"}}))";

void refuse_other_formats(std::string_view bytes) {
  if (bytes.starts_with("version https://git-lfs"))
    fail("it is a Git LFS pointer, not the model itself");
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\x80\x02")) {
    fail("it is a torch checkpoint or a zip archive, not ONNX", kHowToConvert);
  }
  if (bytes.size() > 10 && bytes.substr(4, 6) == std::string_view("\0\0\0\0{\"", 6)) {
    fail("it is a safetensors file, which has no graph", kHowToConvert);
  }
}

}  // namespace

OnnxModel read_onnx(std::string_view bytes, const Source& source) {
  namespace f = field::model;
  refuse_other_formats(bytes);
  OnnxModel model;
  const auto graph = last_of(bytes, f::graph);
  if (!graph) fail("it has no graph, so it is truncated or not an ONNX file");
  for (const std::string_view opset : all_of(bytes, f::opset_import)) {
    model.opsets[domain_of(opset, field::entry::key)] = integer_of(opset, field::entry::value, 0);
  }
  if (model.opsets.empty()) fail("it names no opset, so it may be truncated");
  // A model of custom operators alone needs none.
  const int64_t opset = model.opsets.try_emplace("", kLeastOpset).first->second;
  if (opset < kLeastOpset) fail("its opset is ", opset, "; it must be ", kLeastOpset, " or later");
  for (const std::string_view entry : all_of(bytes, f::metadata_props)) {
    model.metadata[text_of(entry, field::entry::key)] = text_of(entry, field::entry::value);
  }
  GraphReader(model.graph, source, opset, text_of(bytes, f::producer_name) == "pytorch")
      .read(*graph);
  if (opset > kLatestOpset) {
    detail::warn(detail::concat("the model's opset is ", opset,
                                ", and the latest that is known is ", kLatestOpset,
                                "; its operators are taken to mean what they did then"));
  }
  return model;
}

}  // namespace bandloom::formats
