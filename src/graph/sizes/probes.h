// A graph's shapes at its declared size and at others, side by side. An axis *moves* if it differs
// between them.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "graph/passes/folder.h"

namespace bandloom::graph {

/// One axis of a value.
struct Side {
  int value = kAbsent;
  int axis = 0;
};

/// Bit i is set for what moves with the i-th of the input's axes that are varied.
using Motion = unsigned;

class Probes {
 public:
  /// `shapes` has those of all inputs: first as declared, then with each varied axis enlarged. All
  /// nodes are inferred at the declared size, which throws Error if the graph cannot run there.
  Probes(Graph& graph, const std::vector<std::vector<Dims>>& shapes);

  /// It has the layouts and the constants, but no nodes.
  const Graph& declared() const { return sized_[0]; }
  const Dims& shape(int value) const { return declared().shape(value); }
  int rank(int value) const { return declared().layout(value).rank(); }
  /// With the declared size, which is probe 0.
  int count() const { return static_cast<int>(sized_.size()); }

  /// Infers the node in the other probes. Throws Error if it cannot run there.
  void infer(const Node& node);
  /// The rest hold only for values that have been inferred so.
  bool is_inferred(int value) const { return sized_.back().values[value].layout.has_value(); }
  int64_t size(Side side, int probe = 0) const {
    return sized_[probe].shape(side.value)[side.axis];
  }
  /// Of the sizes; a double, since it may be any sides'.
  double product(const std::vector<Side>& sides, int probe = 0) const;
  Motion motion(Side side) const;
  Motion motion(int value) const;
  std::vector<Side> moving_sides(int value) const;
  /// Of a value that decides a shape.
  Dims integers(int value, int probe = 0) const;
  /// Whether an entry of such a value is the same in all probes.
  bool is_baked(int value, size_t entry) const;

  /// These add to the graph and to all probes, and return the new value.
  int add_constant(const ConstantPtr& constant);
  int add_integers(const Dims& values) { return add_constant(make_constant(values)); }
  int add_node(std::string op, std::vector<int> operands, Attributes attributes = {});
  /// A vector of one i64.
  int add_product(const std::vector<Side>& sides);
  /// A copy of a vector of i64, with such values in place of some entries.
  int add_replaced(int vector, const std::map<size_t, int>& entries);

 private:
  int add_value(const Value& value);

  Graph& graph_;
  std::deque<Graph> sized_;
  std::deque<Folder> folders_;
};

}  // namespace bandloom::graph
