// A model's nodes and values. Nodes have the form of ONNX's opset 20, whatever the file's was.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bandloom/custom_op.h"
#include "bandloom/model.h"
#include "core/checks.h"
#include "graph/constant.h"

namespace bandloom::graph {

using detail::concat;
using detail::fail;
using detail::shown;

/// Stands for an input or an output that a node leaves out.
inline constexpr int kAbsent = -1;

inline constexpr int64_t kMaxNodes = 100000;
inline constexpr int kMaxRank = 16;
inline constexpr int64_t kMaxElements = int64_t{1} << 40;

/// Throws Error if the shape is beyond those limits.
Layout checked_layout(DType dtype, Dims shape);

struct Operator;
struct Fused;

/// What a pool was before it was exported, as far as the file tells.
enum class Pooling : uint8_t { plain, adaptive, unknown };

struct Node {
  std::string op;
  std::vector<int> inputs = {};
  std::vector<int> outputs = {};
  Attributes attributes = {};
  std::string name = {};
  std::string domain = {};
  std::shared_ptr<const CustomOp> custom = {};
  /// Of a product that has taken over its neighbours. Only the graph of one plan has these.
  std::shared_ptr<Fused> fused = {};
  Pooling pooling = Pooling::plain;

  /// Whether it is that operator of ONNX's own, as the file has it.
  bool is(std::string_view type) const { return op == type && domain.empty() && !custom && !fused; }
  bool has_input(size_t index) const { return index < inputs.size() && inputs[index] != kAbsent; }
  bool has(std::string_view key) const { return attributes.contains(key); }
  /// Throws Error if the attribute has another type.
  template <class T>
  T get(std::string_view key, T otherwise) const {
    const auto found = attributes.find(key);
    if (found == attributes.end()) return otherwise;
    const T* const value = std::get_if<T>(&found->second);
    if (value == nullptr) fail("attribute ", key, " has the wrong type");
    return *value;
  }
  int64_t integer(std::string_view key, int64_t otherwise) const { return get(key, otherwise); }
  std::string text(std::string_view key, std::string otherwise) const {
    return get(key, std::move(otherwise));
  }
  /// Keeps its name and its outputs.
  void become(std::string type, std::vector<int> operands, Attributes settings = {});
};

/// What DequantizeLinear made a constant of.
struct Levels {
  ConstantPtr levels;
  ConstantPtr scale;
  ConstantPtr zero_point;  ///< or null
  int64_t axis = 0;
};

struct Value {
  std::string name = {};
  std::optional<Layout> layout = {};  ///< contiguous, once it is known
  ConstantPtr constant = {};
  std::optional<Levels> quantized = {};
};

struct Graph {
  /// Deques, so that a pass may add to them while it holds references.
  std::deque<Value> values;
  std::deque<Node> nodes;
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::vector<Port> input_ports;
  std::vector<Port> output_ports;
  /// The file forbids any other size than it declares.
  bool keeps_size = false;

  int add_value(std::optional<Layout> layout = {});
  int add_constant(ConstantPtr constant);
  /// Returns its one output.
  int add_node(std::string op, std::vector<int> operands, Attributes attributes = {},
               std::optional<Layout> layout = {});

  const Layout& layout(int value) const { return *values[value].layout; }
  const Dims& shape(int value) const { return layout(value).shape; }
  /// Null if the value is absent or no constant.
  const Constant* constant(int value) const {
    return value == kAbsent ? nullptr : values[value].constant.get();
  }
  const Constant* constant(const Node& node, size_t input) const {
    return node.has_input(input) ? constant(node.inputs[input]) : nullptr;
  }
  /// For messages.
  std::string describe(const Node& node) const;

  /// Bypasses Identity nodes, drops what no output needs, and puts each node after its inputs.
  /// Throws Error on a cycle.
  void tidy();
};

/// Who writes and reads each value, as of its construction.
class Uses {
 public:
  explicit Uses(Graph& graph);

  Node* producer(int value) const;
  /// Null unless the producer is that operator.
  Node* producer(int value, std::string_view op) const;
  const std::vector<Node*>& users(int value) const { return users_[value]; }
  bool is_output(int value) const { return is_output_[value]; }
  /// Null unless the value has just one use.
  Node* sole_user(int value) const;

 private:
  std::vector<Node*> producers_;
  std::vector<std::vector<Node*>> users_;
  std::vector<bool> is_output_;
};

}  // namespace bandloom::graph
