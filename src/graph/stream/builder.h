// Collects the layers of nodes that are streamed together.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "cpu/simd/matrix.h"
#include "graph/stream/layer.h"

namespace bandloom::graph {

class Builder {
 public:
  /// `halos` has, for each value, how far the convolutions after it reach on each side.
  Builder(const Graph& source, const Uses& source_uses, const Target& given_target,
          const std::vector<int64_t>& value_halos, const std::vector<bool>& stored)
      : graph(source),
        uses(source_uses),
        target(given_target),
        halos(value_halos),
        stored_(stored) {}

  const Graph& graph;
  const Uses& uses;
  const Target& target;
  const std::vector<int64_t>& halos;
  Chain chain;

  /// Layers are known by their places in the chain.
  int add(std::shared_ptr<Layer> layer, std::vector<int> inputs);
  const Plane& plane(int layer) const { return chain[layer].layer->plane; }
  /// What a value's plane is, unless its readers all want another.
  Plane plane_for(int value) const { return Plane::of(target.isa, graph.layout(value)); }

  /// Whether something outside this chain reads the value.
  bool is_stored(int value) const { return stored_[value]; }
  void define(int value, int layer) { layers_[value] = layer; }
  bool has(int value) const { return layers_.contains(value); }
  /// Loads the value if no layer makes it.
  int layer_of(int value);
  /// That layer, or a copy of it if its plane has another margin already.
  int with_margin(int layer, Margin margin);
  /// The same, if the first input of `reader` reaches beyond the picture.
  int with_margin_for(const Layer& reader, int layer, Margin margin);

 private:
  const std::vector<bool>& stored_;
  std::map<int, int> layers_;
};

/// Each of these adds the layers of some kinds of node, and defines their outputs.
struct Lowering {
  bool (*accepts)(const Graph& graph, const Node& node);
  void (*lower)(Builder& builder, const Node& node);
  /// Whether it reads this input as a whole tensor, and not by rows.
  bool (*reads_whole)(const Graph& graph, const Node& node, size_t input) =
      [](const Graph&, const Node&, size_t input) { return input > 0; };
};

extern const Lowering kConvLowering;
extern const Lowering kPointwiseLowering;
extern const Lowering kCopyLowering;
extern const Lowering kShuffleLowering;
extern const Lowering kResizeLowering;
extern const Lowering kPoolLowering;
extern const Lowering kChannelReduceLowering;
extern const Lowering kCustomLowering;

// The layers that several of them need.

/// Axis i of the picture is axis `order[i]` of the tensor, which is broadcast to the plane.
std::shared_ptr<Layer> load_layer(Isa isa, int value, const Plane& plane,
                                  Dims order = {0, 1, 2, 3});
std::shared_ptr<Layer> store_layer(Isa isa, int value, const Plane& plane,
                                   Dims order = {0, 1, 2, 3});

/// Along an axis of the picture that a tensor broadcasts to.
int64_t broadcast_stride(const Placed& tensor, int64_t axis);

/// Some channels of an input, and where they go.
struct CopyPiece {
  size_t input = 0;
  int64_t from = 0;
  int64_t to = 0;
  int64_t count = 0;
  bool repeats = false;  ///< one channel, `count` times
};
struct Copy {
  std::string label;
  Plane plane;
  std::vector<CopyPiece> pieces;
  detail::Conversion conversion;
  HeightWidth offset{};  ///< of the output's origin in the input
  bool clears = false;   ///< the elements that no piece writes
};
int add_copy(Builder& builder, Copy copy, std::vector<int> inputs);

/// Output (y, x) is a block's member at `offset` further on. With `dcr`, a member's channels are
/// together.
int add_shuffle(Builder& builder, int input, const Plane& plane, HeightWidth factors,
                ShuffleOrder order, HeightWidth offset = {});

int add_scaling(Builder& builder, int input, float factor);

}  // namespace bandloom::graph
