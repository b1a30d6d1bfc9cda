// Collects the stages of a graph. Element-wise nodes wait, so that a chain of them is one launch.
#pragma once

#include <map>
#include <span>
#include <string_view>

#include "cuda/elementwise.h"
#include "graph/cuda/gpu_stage.h"

namespace bandloom::graph {

/// A step, whose operand is a value or else a scalar.
struct NodeLink {
  gpu::Step step;
  int value = kAbsent;
  float scalar = 0;
};

class StageBuilder {
 public:
  StageBuilder(Graph& source, const GpuTarget& made_for);

  /// Its stage is added now, if it was waiting.
  GpuTensor tensor_of(int value);
  /// Memory for a value: the caller's for an output, and else in the arena.
  GpuTensor new_tensor(int value);
  /// In the arena. Features take the type of the products, and pictures stay as they are.
  GpuTensor new_tensor(const Layout& layout);
  GpuTensor new_tensor(DType dtype, const Dims& shape);

  /// `tensor` may be any memory; an output is copied from it.
  void define(int value, GpuTensor tensor);
  /// As `links` applied to `first`.
  void define(int value, int first, const std::vector<NodeLink>& links, const std::string& label);
  /// For a tensor that no value stands for, as the first operand of that function.
  int add_value(GpuTensor tensor, const Layout& layout);

  void add(GpuStage stage) { result_.stages.push_back(std::move(stage)); }
  void add_copy(const GpuTensor& from, const GpuTensor& to, const std::string& label);
  GpuStages finish() &&;

  Graph& graph;
  const GpuTarget& target;

 private:
  struct Chain {
    std::vector<NodeLink> links;
    std::string label;
  };

  GpuTensor add_storage(Storage storage);
  void add_chain(const Chain& chain, const GpuTensor& result);

  Uses uses_;
  GpuStages result_;
  std::map<int, GpuTensor> tensors_;
  std::map<int, GpuTensor> outputs_;
  std::map<int, Chain> waiting_;
};

GpuTensor sliced(const GpuTensor& tensor, const Dims& start, const Dims& step, const Dims& size);
GpuTensor transposed(const GpuTensor& tensor, const Dims& order);

/// Each of these two is false for a node that it cannot take. Without a builder it only answers.
bool lower_pointwise(const Graph& graph, const Node& node, StageBuilder* builder);
bool lower_other(const Graph& graph, const Node& node, StageBuilder* builder);

}  // namespace bandloom::graph
