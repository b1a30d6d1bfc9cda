#pragma once

#include <cstdint>

#include "graph/ops/operator.h"

namespace bandloom::graph {

/// Infers layouts and computes constants, node by node, within a budget of memory.
class Folder {
 public:
  explicit Folder(Graph& graph);

  /// Does nothing unless the layouts of the node's inputs are known. A node that is seen to do
  /// nothing becomes an Identity. Throws an Error that names the node.
  void visit(Node& node);

 private:
  void infer_and_fold(Node& node);
  Layouts infer(Node& node, const Operator& op, const Call& call);
  bool can_afford(const Call& call, const Layouts& layouts);
  void fold(const Node& node, const Operator& op, Call& call, const Layouts& layouts);

  Graph& graph_;
  int64_t budget_;
};

}  // namespace bandloom::graph
