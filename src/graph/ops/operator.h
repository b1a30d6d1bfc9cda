// Operators on whole tensors. They fold constants, and run whatever cannot be streamed.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/graph.h"
#include "graph/ops/axes.h"
#include "graph/weight_cache.h"

namespace bandloom::graph {

/// All views are contiguous. While shapes are inferred, only constants have data.
struct Call {
  const Node& node;
  std::vector<ConstView> in = {};
  std::vector<View> out = {};
  Executor* executor = &default_executor();
  int max_workers = 0;
  /// While a stage is bound: each input that is a constant, and where its packings are shared.
  std::vector<ConstantPtr> constants = {};
  WeightCache* weights = nullptr;

  const Dims& shape(size_t input = 0) const { return in[input].layout.shape; }
  DType dtype(size_t input = 0) const { return in[input].layout.dtype; }
  int rank(size_t input = 0) const { return in[input].layout.rank(); }
  /// Whether the input is there, and not empty.
  bool gives(size_t input) const {
    return node.has_input(input) && in[input].layout.element_count() > 0;
  }
  /// Empty if the input is absent.
  Dims integers(size_t input) const { return gives(input) ? integers_of(in[input]) : Dims{}; }
  std::vector<double> reals(size_t input) const {
    return gives(input) ? reals_of(in[input]) : std::vector<double>{};
  }
};

/// With the layouts and the constants that the graph knows.
Call call_of(const Graph& graph, const Node& node);

using Layouts = std::vector<Layout>;

/// One output, of the first input's type.
inline Layouts like_input(const Call& call, Dims shape) {
  return {{call.dtype(), std::move(shape), {}}};
}

/// The tensors of one run of a `Binding`, in the layouts of its call.
struct Operands {
  std::span<const void* const> in;
  std::span<void* const> out;
  std::span<std::byte> workspace;  ///< aligned
  Executor& executor;
};

/// An operator that has planned and packed all that it can.
struct Binding {
  size_t workspace_size = 0;
  std::function<void(const Operands&)> run;
};

struct Operator {
  std::string_view name;
  size_t least_inputs = 1;
  size_t most_inputs = 1;
  /// It checks all that `evaluate` relies on.
  Layouts (*infer)(const Call& call) = nullptr;
  void (*evaluate)(const Call& call) = nullptr;
  /// Bit i stands for input i: those whose values `infer` needs, and those whose values nothing
  /// does.
  uint32_t parameters = 0;
  uint32_t unread = 0;
  /// In place of `evaluate`. It reads the data of parameters and constants alone.
  Binding (*bind)(const Call& call) = nullptr;

  bool is_parameter(size_t input) const { return input < 32 && (parameters >> input & 1) != 0; }
  bool reads(size_t input) const { return input >= 32 || (unread >> input & 1) == 0; }
};

constexpr Operator bound_operator(std::string_view name, size_t least_inputs, size_t most_inputs,
                                  Layouts (*infer)(const Call&), Binding (*bind)(const Call&),
                                  uint32_t parameters = 0) {
  return {name, least_inputs, most_inputs, infer, nullptr, parameters, 0, bind};
}

inline constexpr size_t kAnyCount = kMaxNodes;

/// One list per file of this folder.
std::span<const Operator> elementwise_operators();
std::span<const Operator> shape_operators();
std::span<const Operator> copy_operators();
std::span<const Operator> reduce_operators();
std::span<const Operator> normalize_operators();
std::span<const Operator> conv_operators();
std::span<const Operator> pool_operators();
std::span<const Operator> matmul_operators();
std::span<const Operator> resize_operators();
std::span<const Operator> quantization_operators();
std::span<const Operator> integer_conv_operators();
std::span<const Operator> index_operators();
std::span<const Operator> einsum_operators();
std::span<const Operator> grid_sample_operators();

/// Any operator, for the layouts and constants of `call`. It refers to the node.
Binding bind(const Operator& op, const Call& call);
/// Binds it and runs it once.
void evaluate(const Operator& op, const Call& call);

/// The place in `all` of a text attribute, whose default is the first.
int choice_of(const Node& node, const char* name, const std::vector<std::string>& all);

/// Null if there is none.
const Operator* find_operator(const Node& node);
std::shared_ptr<const CustomOp> find_custom(const std::string& domain, const std::string& name);

}  // namespace bandloom::graph
