// Groups the nodes that can be streamed together, lowers them, and cuts their chains into stages.
#include "graph/stream/schedule.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/context.h"
#include "graph/fused.h"
#include "graph/ops/copies.h"
#include "graph/stream/builder.h"

namespace bandloom::graph {
namespace {

// The two Transposes of a channels-last model are only the strides of a load and of a store.
template <Dims (*kOrder)()>
bool is_transpose(const Graph& graph, const Node& node) {
  return node.is("Transpose") && order_of(call_of(graph, node)) == kOrder() &&
         size_of(graph.layout(node.outputs[0]).dtype) <= 4;
}

const Lowering kTransposedLoad{
    is_transpose<to_channels_first>,
    [](Builder& builder, const Node& node) {
      const Plane plane = builder.plane_for(node.outputs[0]);
      builder.define(node.outputs[0], builder.add(load_layer(builder.target.isa, node.inputs[0],
                                                             plane, to_channels_first()),
                                                  {}));
    },
    [](const Graph&, const Node&, size_t) { return true; }};

const Lowering kTransposedStore{
    is_transpose<to_channels_last>, [](Builder& builder, const Node& node) {
      const int input = builder.layer_of(node.inputs[0]);
      builder.add(store_layer(builder.target.isa, node.outputs[0], builder.plane(input),
                              to_channels_first()),
                  {input});
    }};

const Lowering* lowering_of(const Graph& graph, const Node& node) {
  if (!node.has_input(0) || !is_picture(graph.layout(node.outputs[0]))) return nullptr;
  if (kPointwiseLowering.accepts(graph, node)) return &kPointwiseLowering;
  if (!is_picture(graph.layout(node.inputs[0]))) return nullptr;
  for (const Lowering* lowering :
       {&kConvLowering, &kCustomLowering, &kCopyLowering, &kShuffleLowering, &kResizeLowering,
        &kPoolLowering, &kChannelReduceLowering, &kTransposedLoad, &kTransposedStore}) {
    if (lowering->accepts(graph, node)) return lowering;
  }
  return nullptr;
}

// For each node, or null if it runs on whole tensors. Attention has tensors of four axes too, and
// turning those into rows and back takes longer than their arithmetic. So light nodes are streamed
// only where they lead from or to something that is a picture for certain.
std::vector<const Lowering*> lowerings_of(const Graph& graph) {
  std::vector<const Lowering*> lowerings;
  std::vector<bool> is_certain;
  std::vector<bool> comes_in_rows(graph.values.size());
  for (const int value : graph.inputs) comes_in_rows[value] = true;
  for (const Node& node : graph.nodes) {
    const Lowering* const lowering = lowerings.emplace_back(lowering_of(graph, node));
    const bool is_light = lowering == &kPointwiseLowering || node.is("Transpose") ||
                          node.is("Slice") || node.is("Split") || node.is("Concat") ||
                          node.is("Gather");
    const auto flows = [&](int value) { return value != kAbsent && comes_in_rows[value]; };
    is_certain.push_back(lowering != nullptr &&
                         (!is_light || std::ranges::any_of(node.inputs, flows)));
    for (const int value : node.outputs)
      comes_in_rows[value] = is_certain.back() && lowering != &kTransposedStore;
  }
  std::vector<bool> goes_in_rows(graph.values.size());
  for (const int value : graph.outputs) goes_in_rows[value] = true;
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    const Node& node = graph.nodes[i];
    const auto flows = [&](int value) { return goes_in_rows[value]; };
    if (!is_certain[i] && std::ranges::none_of(node.outputs, flows)) lowerings[i] = nullptr;
    for (size_t input = 0; input < node.inputs.size() && lowerings[i] != nullptr; ++input) {
      if (!node.has_input(input) || lowerings[i]->reads_whole(graph, node, input)) continue;
      goes_in_rows[node.inputs[input]] = true;
    }
  }
  return lowerings;
}

// Nodes that are streamed together, or one that is not.
struct Group {
  std::vector<std::pair<const Node*, const Lowering*>> nodes;
  int64_t images = 0;
};

class Grouper {
 public:
  explicit Grouper(const Graph& graph)
      : is_stored(graph.values.size()),
        graph_(graph),
        streams_(graph.values.size(), kAbsent),
        is_only_stored_(graph.values.size()) {
    for (const int value : graph.outputs) is_stored[value] = true;
    const std::vector<const Lowering*> lowerings = lowerings_of(graph);
    for (size_t i = 0; i < lowerings.size(); ++i) add(graph.nodes[i], lowerings[i]);
    close();
  }

  std::vector<Group> groups;
  std::vector<bool> is_stored;

 private:
  void close() {
    if (!open_.nodes.empty()) groups.push_back(std::exchange(open_, {}));
    ++stream_;
  }

  void add(const Node& node, const Lowering* lowering) {
    const int64_t images = lowering == nullptr ? 0 : graph_.shape(node.outputs[0])[0];
    if (lowering != nullptr && images != open_.images) close();
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const int value = node.inputs[i];
      if (value == kAbsent || streams_[value] != stream_) continue;
      if (lowering == nullptr || is_only_stored_[value] || lowering->reads_whole(graph_, node, i))
        close();
    }
    for (const int value : node.inputs) {
      if (value != kAbsent && streams_[value] != stream_) is_stored[value] = true;
    }
    if (lowering == nullptr) return groups.push_back({{{&node, nullptr}}});
    open_.nodes.emplace_back(&node, lowering);
    open_.images = images;
    for (const int value : node.outputs) {
      streams_[value] = stream_;
      is_only_stored_[value] = lowering == &kTransposedStore;
    }
  }

  const Graph& graph_;
  std::vector<int> streams_;  ///< the one that makes each value
  std::vector<bool> is_only_stored_;
  int stream_ = 0;
  Group open_;
};

std::vector<int64_t> halos_of(const Graph& graph) {
  std::vector<int64_t> halos(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    int64_t halo = 0;
    for (const int value : node->outputs) halo = std::max(halo, halos[value]);
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      if (!node->has_input(i)) continue;
      const int64_t own = i == 0 && is_fused_conv(*node) ? node->fused->window[0].span() / 2 : 0;
      halos[node->inputs[i]] = std::max(halos[node->inputs[i]], halo + own);
    }
  }
  return halos;
}

Chain lower(Builder builder, const Group& group) {
  for (const auto& [node, lowering] : group.nodes) {
    detail::with_context(builder.graph.describe(*node), [&] { lowering->lower(builder, *node); });
    for (const int value : node->outputs) {
      if (!builder.is_stored(value) || !builder.has(value)) continue;
      const int layer = builder.layer_of(value);
      builder.add(store_layer(builder.target.isa, value, builder.plane(layer)), {layer});
    }
  }
  return std::move(builder.chain);
}

// A tensor that only streams write and read keeps the order of their rows, so they just copy it.
void keep_channels_last(Graph& graph, const std::vector<Group>& groups) {
  std::set<int> values;
  for (const Group& group : groups) {
    for (const auto& [node, lowering] : group.nodes) {
      for (size_t i = 0; i < node->inputs.size(); ++i) {
        if (node->has_input(i) && (lowering == nullptr || lowering->reads_whole(graph, *node, i))) {
          values.erase(node->inputs[i]);
        }
      }
      if (lowering == nullptr || lowering == &kTransposedStore) continue;
      values.insert(node->outputs.begin(), node->outputs.end());
    }
  }
  for (const int value : graph.outputs) values.erase(value);
  for (const int value : values) {
    graph.values[value].layout =
        Layout::channels_last(graph.layout(value).dtype, graph.shape(value));
  }
}

// Makes the chain of each cut. A plane that a later one reads is stored with its rows as they are.
class Cutter {
 public:
  Cutter(Graph& graph, const Chain& chain, int64_t images, Isa isa)
      : graph_(graph), chain_(chain), images_(images), isa_(isa), last_readers_(chain.size()) {
    for (int64_t i = 0; i < std::ssize(chain); ++i) {
      for (const int input : chain[i].inputs) last_readers_[input] = i;
    }
  }

  Chain cut(Range layers) {
    part_.clear();
    places_.clear();
    for (int64_t i = layers.begin; i < layers.end; ++i) {
      // A layer without inputs is repeated wherever it is read.
      if (chain_[i].inputs.empty()) continue;
      Link link = chain_[i];
      for (int& input : link.inputs) input = place_of(input);
      const int place = append(i, std::move(link));
      if (last_readers_[i] < layers.end) continue;
      const Plane plane = whole_pixels(i);
      tensors_[i] = graph_.add_value(Layout::channels_last(
          plane.dtype, {images_, plane.channels, plane.size[kDown], plane.size[kAcross]}));
      part_.push_back({store_layer(isa_, tensors_[i], plane), {place}});
    }
    return part_;
  }

 private:
  Plane whole_pixels(int64_t layer) const {
    Plane plane = chain_[layer].layer->plane;
    plane.channels = plane.pixel_bytes / size_of(plane.dtype);
    return plane;
  }

  int append(int64_t layer, Link link) {
    part_.push_back(std::move(link));
    return places_[layer] = static_cast<int>(part_.size()) - 1;
  }

  int place_of(int layer) {
    if (places_.contains(layer)) return places_[layer];
    if (chain_[layer].inputs.empty()) return append(layer, chain_[layer]);
    return append(layer, {load_layer(isa_, tensors_.at(layer), whole_pixels(layer))});
  }

  Graph& graph_;
  const Chain& chain_;
  int64_t images_;
  Isa isa_;
  std::vector<int64_t> last_readers_;
  std::map<int64_t, int> tensors_;
  Chain part_;
  std::map<int64_t, int> places_;
};

}  // namespace

Stages make_stages(Graph& graph, const Target& target) {
  const Uses uses(graph);
  const Grouper grouper(graph);
  const std::vector<int64_t> halos = halos_of(graph);
  Stages stages;
  for (const Group& group : grouper.groups) {
    if (group.images == 0) {
      stages.push_back(whole_stage(graph, *group.nodes[0].first, target));
      continue;
    }
    const Chain chain = lower({graph, uses, target, halos, grouper.is_stored}, group);
    Cutter cutter(graph, chain, group.images, target.isa);
    for (const Cut& cut : choose_cuts(chain, group.images, target.max_workers)) {
      Chain part = cutter.cut(cut.layers);
      const auto stores = [](const Link& link) { return !link.layer->tensor_writes.empty(); };
      if (std::ranges::none_of(part, stores)) continue;
      stages.push_back(streamed_stage(std::move(part), group.images, cut.tiling));
    }
  }
  keep_channels_last(graph, grouper.groups);
  return stages;
}

}  // namespace bandloom::graph
