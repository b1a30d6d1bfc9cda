// Reads a GraphProto. A call of one of the model's own functions becomes that function's nodes.
#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "formats/files.h"
#include "formats/onnx.h"
#include "formats/onnx_fields.h"
#include "formats/onnx_messages.h"
#include "graph/ops/operator.h"

namespace bandloom::formats {
namespace {

using detail::fail;
using detail::shown;
using graph::ConstantPtr;
using graph::kAbsent;
using graph::Node;

constexpr int kMaxCallDepth = 32;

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

// The messages of attributes, by name.
using AttributeMessages = std::map<std::string, std::string_view>;

// The graph itself, or one call of a function.
struct Scope {
  int64_t opset = 0;
  int depth = 0;
  AttributeMessages attributes = {};
  std::unordered_map<std::string, int> ids = {};

  void name(const std::string& tensor, int value) {
    if (!ids.try_emplace(tensor, value).second) fail("tensor ", shown(tensor), " is defined twice");
  }

  int find(const std::string& tensor) const {
    const auto found = ids.find(tensor);
    if (found == ids.end()) fail("tensor ", shown(tensor), " is read, but nothing defines it");
    return found->second;
  }

  std::vector<int> find_all(std::string_view message, int64_t number) const {
    std::vector<int> values;
    for (const std::string_view tensor : all_of(message, number)) {
      values.push_back(tensor.empty() ? kAbsent : find(std::string(tensor)));
    }
    return values;
  }

  // One that refers to an attribute which the call leaves out is left out too.
  AttributeMessages attributes_of(std::string_view node) const {
    AttributeMessages all;
    for (const std::string_view message : all_of(node, field::node::attribute)) {
      const std::string own = text_of(message, field::attribute::name);
      const std::string referred = text_of(message, field::attribute::ref_attr_name);
      if (referred.empty()) all[own] = message;
      if (!referred.empty() && attributes.contains(referred)) all[own] = attributes.at(referred);
    }
    return all;
  }
};

class GraphReader {
 public:
  GraphReader(OnnxModel& model, std::string_view message, const Source& source)
      : graph_(model.graph),
        opsets_(model.opsets),
        source_(source),
        is_from_torch_(text_of(message, field::model::producer_name) == "pytorch") {
    namespace f = field::function;
    for (const std::string_view function : all_of(message, field::model::functions)) {
      functions_[{domain_of(function, f::domain), text_of(function, f::name),
                  text_of(function, f::overload)}] = function;
    }
  }

  void read(std::string_view message) {
    namespace f = field::graph;
    Scope scope{opsets_.at("")};
    if (last_of(message, f::sparse_initializer))
      fail("it has a sparse initializer; store it as a dense one");
    for (const std::string_view tensor : all_of(message, f::initializer)) {
      auto [name, constant] = read_onnx_tensor(tensor, source_);
      graph::Value& value = graph_.values[define(name, scope)];
      value.layout = constant->layout;
      value.constant = std::move(constant);
    }
    for (const std::string_view input : all_of(message, f::input)) {
      // Old files list their weights as inputs too.
      const auto known = scope.ids.find(text_of(input, field::port::name));
      if (known != scope.ids.end() && graph_.constant(known->second) != nullptr) continue;
      const Port& port = graph_.input_ports.emplace_back(read_port(input));
      graph_.inputs.push_back(define(port.name, scope));
    }
    read_nodes(all_of(message, f::node), scope);
    for (const std::string_view output : all_of(message, f::output)) {
      const Port& port = graph_.output_ports.emplace_back(read_port(output));
      graph_.outputs.push_back(scope.find(port.name));
    }
    if (graph_.outputs.empty()) fail("it has no output");
  }

 private:
  int define(const std::string& name, Scope& scope) {
    const int value = graph_.add_value();
    scope.name(name, value);
    graph_.values[value].name = name;
    return value;
  }

  void read_nodes(const std::vector<std::string_view>& nodes, Scope& scope) {
    node_count_ += std::ssize(nodes);
    if (node_count_ > graph::kMaxNodes) {
      fail("it has ", scope.depth > 0 ? "at least " : "", node_count_, " nodes; the limit is ",
           graph::kMaxNodes);
    }
    // The nodes may come in any order.
    for (const std::string_view node : nodes) {
      for (const std::string_view name : all_of(node, field::node::output)) {
        if (!name.empty()) define(std::string(name), scope);
      }
    }
    for (const std::string_view node : nodes) read_node(node, scope);
  }

  void read_node(std::string_view message, const Scope& scope) {
    namespace f = field::node;
    // A function's nodes are read again for each call.
    read_bytes_ +=
        scope.depth > 0 && text_of(message, f::op_type) != "Constant" ? std::ssize(message) : 0;
    if (read_bytes_ > kMaxCalledBytes) fail("its functions unfold to more than 64 MiB");
    Node node{.op = text_of(message, f::op_type),
              .outputs = scope.find_all(message, f::output),
              .name = text_of(message, f::name),
              .domain = domain_of(message, f::domain)};
    node.custom = graph::find_custom(node.domain, node.op);
    with_context(graph_.describe(node), [&] {
      node.inputs = scope.find_all(message, f::input);
      const AttributeMessages attributes = scope.attributes_of(message);
      const auto function = functions_.find({node.domain, node.op, text_of(message, f::overload)});
      if (function != functions_.end() && !node.custom) {
        return read_call(node, function->second, {scope.opset, scope.depth + 1, attributes});
      }
      if (node.outputs.empty() || node.outputs[0] == kAbsent) fail("it has no first output");
      ConstantPtr value;
      for (const auto& [name, attribute] : attributes) {
        const auto tensor = last_of(attribute, field::attribute::t);
        if (tensor && name == "value") value = shared_tensor(*tensor);
        if (auto plain = read_attribute(attribute)) node.attributes[name] = *std::move(plain);
      }
      if (node.is("MaxPool") || node.is("AveragePool")) {
        // Before opset 10 no pool has a `ceil_mode`.
        node.pooling = pooling_of(node, message, is_from_torch_ && scope.opset >= 10);
      }
      add_upgraded(graph_, std::move(node), scope.opset, value);
    });
  }

  ConstantPtr shared_tensor(std::string_view message) {
    ConstantPtr& constant = tensors_[message.data()];
    if (!constant) constant = read_onnx_tensor(message, source_).constant;
    return constant;
  }

  void read_call(const Node& call, std::string_view function, Scope scope) {
    namespace f = field::function;
    if (scope.depth > kMaxCallDepth)
      fail("its functions call one another too deeply, or in a circle");
    for (const std::string_view opset : all_of(function, f::opset_import)) {
      const std::string domain = domain_of(opset, field::entry::key);
      const int64_t version = integer_of(opset, field::entry::value, 0);
      opsets_.try_emplace(domain, version);
      if (domain.empty()) scope.opset = version;
    }
    for (const std::string_view preset : all_of(function, f::attribute_proto)) {
      scope.attributes.try_emplace(text_of(preset, field::attribute::name), preset);
    }
    const std::vector<std::string_view> inputs = all_of(function, f::input);
    for (size_t i = 0; i < inputs.size(); ++i) {
      scope.name(std::string(inputs[i]), call.has_input(i) ? call.inputs[i] : kAbsent);
    }
    read_nodes(all_of(function, f::node), scope);
    const std::vector<int> results = scope.find_all(function, f::output);
    if (call.inputs.size() > inputs.size() || call.outputs.size() > results.size()) {
      fail("its function has only ", inputs.size(), " inputs and ", results.size(), " outputs");
    }
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      if (call.outputs[i] == kAbsent) continue;
      graph_.nodes.push_back({"Identity", {results[i]}, {call.outputs[i]}, {}, call.name});
    }
  }

  static constexpr int64_t kMaxCalledBytes = 64 << 20;

  graph::Graph& graph_;
  std::map<std::string, int64_t>& opsets_;
  const Source& source_;
  bool is_from_torch_;
  /// By domain, name and overload.
  std::map<std::tuple<std::string, std::string, std::string>, std::string_view> functions_;
  std::map<const char*, ConstantPtr> tensors_;
  int64_t node_count_ = 0;
  int64_t read_bytes_ = 0;
};

}  // namespace

void read_onnx_graph(OnnxModel& model, std::string_view message, const Source& source) {
  GraphReader(model, message, source).read(*last_of(message, field::model::graph));
}

}  // namespace bandloom::formats
