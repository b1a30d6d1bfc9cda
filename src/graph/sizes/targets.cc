// Rules for nodes that are told the size of their result: Resize, Expand, Tile, and arithmetic
// with a constant that is larger than its other operand.
#include <algorithm>
#include <array>
#include <optional>

#include "graph/ops/elementwise.h"
#include "graph/passes/patterns.h"
#include "graph/sizes/follower.h"

namespace bandloom::graph {
namespace {

// A search looks at this many values, and at as many users and operands of each.
constexpr size_t kMostSearched = 12;

template <class Items>
auto first_few(const Items& items) {
  return std::span(items).first(std::min(items.size(), kMostSearched));
}

// Whether an axis of a result is one that a partner or the input should decide.
bool is_open(const Follower& follower, int axis) {
  return follower.varied == Varied::batch ? axis == 0 : axis >= 2;
}

bool lends(const Probes& probes, int partner, int axis, int64_t size) {
  return partner != kAbsent && probes.size({partner, axis}) == size &&
         probes.motion({partner, axis}) != 0;
}

// Arithmetic with a tensor of the full shape broadcasts by itself, and can then be streamed.
bool is_needless(const Follower& follower, const Node& expand, int partner) {
  const int expanded = expand.outputs[0];
  const Node* const user = follower.uses.sole_user(expanded);
  return user != nullptr && formula_of(*user) && user->inputs.size() == 2 && !user->is("PRelu") &&
         !user->is("Clip") && other_input(*user, expanded) == partner &&
         follower.probes.shape(partner) == follower.probes.shape(expanded) &&
         follower.uses.producer(partner, "Identity") == nullptr;
}

// Whether a result's axis, which is new and of a constant size, looks like a picture's side.
bool looks_like_a_side(const Follower& follower, Side side) {
  const int64_t size = follower.probes.size(side);
  if (follower.varied == Varied::batch || size <= 1) return false;
  if (follower.probes.rank(side.value) != 4) return size >= 4 && follower.is_a_side(size);
  return side.axis == 2 || (side.axis == 3 && (size > 4 || follower.is_a_side(size)));
}

}  // namespace

bool keeps_sides(const Follower& follower, const Node& node) {
  constexpr std::array<std::string_view, 6> kPerPixel{
      "BatchNormalization", "DequantizeLinear", "InstanceNormalization",
      "QuantizeLinear",     "Softmax",          "Identity"};
  const auto is = [&](std::string_view op) { return node.is(op); };
  if (formula_of(node) || std::ranges::any_of(kPerPixel, is)) return true;
  const Probes& probes = follower.probes;
  if (node.is("Concat")) {
    return checked_axis(node.integer("axis", 0), probes.rank(node.outputs[0])) < 2;
  }
  const auto sides = [&](int value) { return std::span(probes.shape(value)).subspan(2); };
  return node.is("Conv") && std::ranges::equal(sides(node.inputs[0]), sides(node.outputs[0])) &&
         std::ranges::all_of(node.get("strides", Dims{}), [](int64_t step) { return step == 1; });
}

std::vector<int> partners_of(const Follower& follower, const Node& node) {
  const Probes& probes = follower.probes;
  const Dims& shape = probes.shape(node.outputs[0]);
  const auto is_alike = [&](int value) {
    return value != kAbsent && follower.graph.constant(value) == nullptr && shape.size() > 2 &&
           probes.shape(value).size() == shape.size() &&
           std::equal(shape.begin() + 2, shape.end(), probes.shape(value).begin() + 2);
  };
  std::vector<int> partners;
  std::vector<int> followed{node.outputs[0]};
  for (size_t i = 0; i < std::min(followed.size(), kMostSearched); ++i) {
    for (const Node* user : first_few(follower.uses.users(followed[i]))) {
      if (!keeps_sides(follower, *user) || !is_alike(user->outputs[0])) continue;
      followed.push_back(user->outputs[0]);
      if (user->is("Conv")) continue;
      std::ranges::copy_if(first_few(user->inputs), std::back_inserter(partners), is_alike);
    }
  }
  return partners;
}

bool wants_partner(const Follower& follower, const Node& node) {
  if (node.is("Expand")) return true;
  return node.is("Resize") && node.has_input(3) && follower.varied == Varied::sides;
}

void follow_resize(Follower& follower, Node& node, int partner) {
  Probes& probes = follower.probes;
  if (!follower.call(node).gives(3)) return;
  const int x = node.inputs[0];
  const int rank = probes.rank(x);
  const Dims axes = checked_axes(node.get("axes", all_axes(rank)), rank);
  const Dims sizes = probes.integers(node.inputs[3]);
  std::map<size_t, int> entries;
  Dims guessed;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Side side{x, static_cast<int>(axes[i])};
    const int64_t in = probes.size(side);
    const int64_t out = sizes[i];
    const bool moves = probes.motion(side) != 0;
    if (!probes.is_baked(node.inputs[3], i) || (!moves && !is_open(follower, side.axis))) continue;
    if (node.text("keep_aspect_ratio_policy", "stretch") != "stretch")
      fail("its size is a constant");
    if (lends(probes, partner, side.axis, out)) {
      entries[i] = probes.add_product({{partner, side.axis}});
    } else if (moves && follower.varied == Varied::batch && in == out) {
      entries[i] = probes.add_product({side});
    } else if (out == 1 || (!moves && in == out)) {
      continue;
    } else if (moves && (out % in == 0 || in % out == 0)) {
      // Sizes, since scales would place the samples otherwise where they do not divide.
      const int factor = probes.add_integers({std::max(in, out) / std::min(in, out)});
      entries[i] = probes.add_node(out >= in ? "Mul" : "Div", {probes.add_product({side}), factor});
      guessed.push_back(out);
    } else {
      fail("its size is the constant ", sizes);
    }
  }
  node.inputs[3] = probes.add_replaced(node.inputs[3], entries);
  if (guessed.empty()) return;
  // Where a stride has rounded, a factor and the size of an earlier picture give different results.
  follower.keep_remainders(node, x);
  follower.guess(node, concat("resizes to ", guessed, ", which is taken as a factor of its input"));
}

void follow_expand(Follower& follower, Node& node, int partner) {
  Probes& probes = follower.probes;
  const int x = node.inputs[0];
  const int y = node.outputs[0];
  if (partner != kAbsent && is_needless(follower, node, partner)) {
    return node.become("Identity", {x});
  }
  const Dims target = probes.integers(node.inputs[1]);
  std::map<size_t, int> entries;
  for (size_t i = 0; i < target.size(); ++i) {
    if (!probes.is_baked(node.inputs[1], i)) continue;
    const int from_end = static_cast<int>(target.size() - i);
    const Side own{x, probes.rank(x) - from_end};
    const Side made{y, probes.rank(y) - from_end};
    if (own.axis >= 0 && (probes.size(own) > 1 || probes.motion(own) != 0)) {
      if (probes.motion(own) != 0 && probes.size(own) == target[i]) {
        entries[i] = probes.add_integers({1});
      }
    } else if (target[i] > 1 && lends(probes, partner, made.axis, target[i])) {
      entries[i] = probes.add_product({{partner, made.axis}});
    } else if (looks_like_a_side(follower, made)) {
      fail("it expands to the constant shape ", target);
    }
  }
  node.inputs[1] = probes.add_replaced(node.inputs[1], entries);
}

void follow_tile(Follower& follower, const Node& node) {
  const Probes& probes = follower.probes;
  const Dims repeats = probes.integers(node.inputs[1]);
  for (int axis = 0; axis < std::ssize(repeats); ++axis) {
    if (repeats[axis] > 1 && probes.is_baked(node.inputs[1], axis) &&
        probes.motion({node.inputs[0], axis}) == 0 &&
        looks_like_a_side(follower, {node.outputs[0], axis})) {
      fail("it repeats to the constant shape ", probes.shape(node.outputs[0]));
    }
  }
}

void follow_broadcast(Follower& follower, const Node& node) {
  const Probes& probes = follower.probes;
  const int y = node.outputs[0];
  if (follower.varied == Varied::batch || probes.rank(y) != 4) return;
  for (const int axis : {2, 3}) {
    const auto has_it = [&](int x) {
      return x != kAbsent && follower.graph.constant(x) == nullptr && probes.rank(x) >= 4 - axis &&
             probes.size({x, axis + probes.rank(x) - 4}) > 1;
    };
    const int64_t size = probes.size({y, axis});
    if (size > 1 && follower.is_a_side(size) && std::ranges::none_of(node.inputs, has_it)) {
      return follower.guess(node, concat("spreads its input to shape ", probes.shape(y),
                                         ", which is taken as a constant"));
    }
  }
}

}  // namespace bandloom::graph
