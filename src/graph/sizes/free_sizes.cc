#include "graph/sizes/free_sizes.h"

#include <algorithm>
#include <functional>

#include "graph/ops/copies.h"
#include "graph/ops/elementwise.h"
#include "graph/sizes/follower.h"

namespace bandloom::graph {
namespace {

// A probe's side is longer by 96 times the declared one, so every likely stride divides the change.
constexpr int64_t kSideFactor = 97;
constexpr int64_t kBatchFactor = 3;
// Stands in for a side that the file leaves free. Every likely stride divides it.
constexpr int64_t kFreeSide = 768;

// 3 if the input reaches a Transpose to channels first before anything that minds its layout.
int channel_axis_of(const Uses& uses, int input) {
  for (int value = input; !uses.users(value).empty();) {
    const auto& users = uses.users(value);
    const auto transposes = [](const Node* node) {
      return node->is("Transpose") && node->get("perm", Dims{}) == to_channels_first();
    };
    if (std::ranges::any_of(users, transposes)) return 3;
    const auto next =
        std::ranges::find_if(users, [](const Node* node) { return formula_of(*node).has_value(); });
    if (next == users.end()) break;
    value = (*next)->outputs[0];
  }
  return 1;
}

int height_axis(const Port& port) {
  return port.channel_axis == 1 ? 2 : 1;
}

std::vector<Dims> declared_shapes(const Graph& graph) {
  std::vector<Dims> shapes;
  for (const Port& port : graph.input_ports) {
    Dims& shape = shapes.emplace_back(*port.shape);
    if (!shape.empty() && shape[0] == kAnySize) shape[0] = 1;
    std::ranges::replace(shape, kAnySize, kFreeSide);
  }
  return shapes;
}

// Frees each axis of a port that moves in the probes.
void free_ports(Graph& graph, const Probes& probes) {
  for (const auto& [ports, values] : {std::pair{&graph.input_ports, &graph.inputs},
                                      std::pair{&graph.output_ports, &graph.outputs}}) {
    for (size_t i = 0; i < ports->size(); ++i) {
      std::optional<Dims>& shape = (*ports)[i].shape;
      if (!shape || std::ssize(*shape) != probes.rank((*values)[i])) continue;
      for (const Side side : probes.moving_sides((*values)[i])) (*shape)[side.axis] = kAnySize;
    }
  }
}

// Returns the freed graph, or else says in `freedom` what fixes it. `inspect` sees the probes.
std::optional<Graph> followed(Graph graph, Varied varied,
                              const std::vector<std::vector<Dims>>& shapes, Freedom& freedom,
                              const std::function<void(const Follower&)>& inspect = {}) {
  try {
    Follower follower(graph, varied, shapes, freedom);
    follower.run();
    free_ports(graph, follower.probes);
    if (inspect) inspect(follower);
  } catch (const Error& error) {
    freedom = {.input = freedom.input, .fixed_by = error.what()};
    return std::nullopt;
  }
  graph.tidy();
  return graph;
}

void free_sides(Graph& graph, Freedom& freedom) {
  const std::vector<Port>& ports = graph.input_ports;
  const auto first =
      std::ranges::find_if(ports, [](const Port& port) { return port.channel_axis.has_value(); });
  if (first == ports.end()) return;
  std::vector<std::vector<Dims>> shapes(3, declared_shapes(graph));
  for (size_t i = 0; i < ports.size(); ++i) {
    for (const int side : {0, 1}) {
      if (!ports[i].channel_axis) continue;
      const int axis = height_axis(ports[i]) + side;
      if ((*ports[i].shape)[axis] < 1) return;
      shapes[1 + side][i][axis] *= kSideFactor;
    }
  }
  freedom.input = static_cast<int>(first - ports.begin());
  for (const int axis : {height_axis(*first), height_axis(*first) + 1}) {
    freedom.axes.push_back({axis, (*first->shape)[axis]});
  }
  if (auto freed = followed(graph, Varied::sides, shapes, freedom)) graph = *std::move(freed);
}

// Whether some result depends on more than one image, or on an image's place.
bool mixes_images(const Follower& follower) {
  const Probes& probes = follower.probes;
  return std::ranges::any_of(follower.graph.nodes, [&](const Node& node) {
    if (node.is("Shape") || node.is("Size") || node.custom) return false;
    const auto moves = [&](int value) { return value != kAbsent && probes.motion(value) != 0; };
    if (std::ranges::none_of(node.inputs, moves)) return false;
    if (probes.moving_sides(node.outputs[0]).size() != 1) return true;
    const int x = node.inputs[0];
    const auto along = [&](int64_t axis) {
      return probes.motion({x, checked_axis(axis, probes.rank(x))}) != 0;
    };
    if (node.is("Softmax")) return along(node.integer("axis", -1));
    if (node.is("Concat") || node.is("Split")) return along(node.integer("axis", 0));
    if (!node.is("Slice")) return false;
    const Call call = follower.call(node);
    return std::ranges::any_of(call.gives(3) ? call.integers(3) : Dims{0}, along);
  });
}

bool has_batch_of_one(const Port& port) {
  return port.shape && port.shape->size() >= 2 && (*port.shape)[0] == 1;
}

bool suits_one_image(const Graph& graph) {
  return std::ranges::all_of(graph.input_ports, has_batch_of_one) &&
         std::ranges::all_of(graph.output_ports, [](const Port& port) {
           return !port.shape || has_batch_of_one(port) ||
                  (port.shape->size() >= 2 && (*port.shape)[0] == kAnySize);
         });
}

// A batch of one runs image by image, which needs the least memory, unless the images are mixed.
void free_batch(Graph& graph, SizeRules& rules) {
  Freedom& freedom = rules.batch;
  const std::vector<Port>& ports = graph.input_ports;
  const bool may_repeat = suits_one_image(graph);
  const auto first = std::ranges::find_if(
      ports, [&](const Port& port) { return may_repeat || port.channel_axis.has_value(); });
  if (first == ports.end() || (*first->shape)[0] < 1) return;
  const FreedAxis axis{0, (*first->shape)[0]};
  std::vector<std::vector<Dims>> shapes(2, declared_shapes(graph));
  for (size_t i = 0; i < ports.size(); ++i) {
    const Dims& shape = *ports[i].shape;
    if (shape.size() >= 2 && shape[0] == axis.declared) shapes[1][i][0] *= kBatchFactor;
  }
  freedom = {static_cast<int>(first - ports.begin()), {axis}};
  bool mixes = false;
  auto freed = followed(graph, Varied::batch, shapes, freedom,
                        [&](const Follower& follower) { mixes = mixes_images(follower); });
  if (freed && (mixes || !may_repeat)) {
    graph = *std::move(freed);
  } else if (may_repeat) {
    rules.takes_one_image = true;
    if (!freed) {
      const Guess guess{"each image is taken to be independent of the others, in spite of " +
                        freedom.fixed_by};
      freedom = {freedom.input, {axis}, {guess}};
    }
    for (std::vector<Port>* all : {&graph.input_ports, &graph.output_ports}) {
      for (Port& port : *all) {
        if (port.shape) (*port.shape)[0] = kAnySize;
      }
    }
  }
}

}  // namespace

void find_channel_axes(Graph& graph) {
  const Uses uses(graph);
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    Port& port = graph.input_ports[i];
    if (port.shape && port.shape->size() == 4) {
      port.channel_axis = channel_axis_of(uses, graph.inputs[i]);
    }
  }
}

void free_sizes(Graph& graph, SizeRules& rules) {
  const auto has_rank = [](const Port& port) { return port.shape.has_value(); };
  if (graph.inputs.empty() || !std::ranges::all_of(graph.input_ports, has_rank)) return;
  if (graph.keeps_size) {
    rules.sides.fixed_by = rules.batch.fixed_by = "the file's metadata";
    return;
  }
  free_sides(graph, rules.sides);
  free_batch(graph, rules);
}

}  // namespace bandloom::graph
