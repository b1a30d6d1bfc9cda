// Walks a graph that was exported at one size, and works out whether each node follows its input.
//
// The exporter has written sizes as constants. For each kind of node that can hold one, a *rule*
// looks at those constants before the node is inferred in the probes. It does one of three things:
// it leaves or rewrites them in silence, where only one reading fits the file; it takes one reading
// and records a guess; or it throws Error, and the model then keeps its declared size.
#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "graph/ops/operator.h"
#include "graph/sizes/freedom.h"
#include "graph/sizes/probes.h"

namespace bandloom::graph {

enum class Varied : uint8_t { sides, batch };

class Follower {
 public:
  /// `shapes` are as for `Probes`. `freedom` has its input and its axes, and gets the rest.
  Follower(Graph& followed, Varied sizes, const std::vector<std::vector<Dims>>& shapes,
           Freedom& freedom);

  /// Rewrites the graph. Throws an Error that names the node which does not follow.
  void run();

  Graph& graph;
  const Varied varied;
  Probes probes;
  /// Of the nodes as the file has them.
  const Uses uses;
  /// Whether a Pad has been met that adds nothing at the declared size.
  bool has_empty_pad = false;

  /// With the layouts and constants of the declared size.
  Call call(const Node& node) const { return call_of(probes.declared(), node); }
  /// The last value before this one whose moving axes were those of a picture, not yet merged.
  int picture_behind(int value) const { return pictures_[value]; }
  /// Whether some moving axis so far has had that size.
  bool is_a_side(int64_t size) const { return sides_.contains(size); }

  /// The text goes on from the node's name.
  void guess(const Node& node, const std::string& text);
  /// One that matters only where the strides up to `value` leave a remainder.
  void guess_off_strides(const Node& node, const std::string& text, int value);
  /// One that does not matter at multiples of the declared size.
  void guess_off_declared(const Node& node, const std::string& text);
  /// The strides up to `value` must leave the remainders that they do at the declared size.
  void keep_remainders(const Node& node, int value);
  /// The size must be a multiple that is unknown, but that all strides of the graph divide.
  void keep_some_multiple(const Node& node);

 private:
  /// For each varied axis, the least change of the input that changes a value's size without any
  /// rounding; 0 if the value does not depend on that axis.
  using Strides = std::array<int64_t, 2>;

  void walk();
  void visit(Node& node, int partner);
  void note(const Node& node);
  void check_outputs();
  void require(size_t axis, int64_t multiple, const Node& node);
  void conclude();

  Freedom& freedom_;
  std::vector<Node*> order_;
  std::vector<Strides> strides_;
  Strides all_strides_{1, 1};
  std::vector<int> pictures_;
  std::set<int64_t> sides_;
  /// These need strides that are known only later: a guess's index or a node, and a value.
  std::vector<std::pair<size_t, int>> periods_;
  std::vector<std::pair<const Node*, int>> remainders_;
  const Node* pads_to_multiple_ = nullptr;
};

/// Whether a constant is large enough beside a side to be a fraction of it, or near its end. Small
/// ones are taken as margins, which convolutions and crops are full of.
bool may_come_from(int64_t constant, int64_t side);

/// Values of the same sides that the node's result soon meets, and that could have given its size.
std::vector<int> partners_of(const Follower& follower, const Node& node);
/// Whether the node makes a size that its constants give, so that it should wait for a partner.
bool wants_partner(const Follower& follower, const Node& node);
/// Whether the node's result has the sides of its input, whatever they are.
bool keeps_sides(const Follower& follower, const Node& node);

// The rules. `partner` may be `kAbsent`.
void follow_resize(Follower& follower, Node& node, int partner);
void follow_expand(Follower& follower, Node& node, int partner);
void follow_tile(Follower& follower, const Node& node);
void follow_broadcast(Follower& follower, const Node& node);
void follow_reshape(Follower& follower, Node& node);
void follow_slice(Follower& follower, Node& node);
void follow_gather(Follower& follower, Node& node);
void follow_points(const Follower& follower, const Node& node);
void follow_split(Follower& follower, const Node& node);
void follow_pad(Follower& follower, const Node& node);
void follow_pool(Follower& follower, Node& node);
/// Of all nodes, once they have been inferred, each after its inputs.
void follow_scalars(Follower& follower, const std::vector<Node*>& nodes);

}  // namespace bandloom::graph
