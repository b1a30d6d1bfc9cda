#include "graph/sizes/follower.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>

#include "core/context.h"
#include "core/interruption.h"
#include "graph/ops/elementwise.h"

namespace bandloom::graph {
namespace {

int64_t least_factor(int64_t number) {
  for (int64_t factor = 2; factor * factor <= number; ++factor) {
    if (number % factor == 0) return factor;
  }
  return number;
}

}  // namespace

bool may_come_from(int64_t constant, int64_t side) {
  return (constant >= 2 && constant >= side / 4) || (constant >= 3 && constant >= side / 8);
}

Follower::Follower(Graph& followed, Varied sizes, const std::vector<std::vector<Dims>>& shapes,
                   Freedom& freedom)
    : graph(followed), varied(sizes), probes(graph, shapes), uses(graph), freedom_(freedom) {}

void Follower::run() {
  for (const int input : graph.inputs) {
    Node source;
    source.outputs = {input};
    note(source);
  }
  walk();
  check_outputs();
  follow_scalars(*this, order_);
  conclude();
}

// A node that wants a partner waits until one has been inferred, or until nothing else can go on.
// So a partner never depends on the node that takes its size.
void Follower::walk() {
  std::map<const Node*, size_t> numbers;
  std::vector<int64_t> missing;
  std::set<size_t> ready;
  std::set<size_t> waiting;
  std::multimap<int, size_t> watchers;
  for (const Node& node : graph.nodes) {
    numbers[&node] = missing.size();
    missing.push_back(
        std::ranges::count_if(node.inputs, [&](int value) { return uses.producer(value); }));
    if (missing.back() == 0) ready.insert(numbers[&node]);
  }
  while (!ready.empty() || !waiting.empty()) {
    detail::check_interruption();
    const bool is_stuck = ready.empty();
    std::set<size_t>& from = is_stuck ? waiting : ready;
    const size_t number = from.extract(from.begin()).value();
    Node& node = graph.nodes[number];
    const bool has_run = detail::with_context(graph.describe(node), [&] {
      if (is_stuck || !wants_partner(*this, node)) return visit(node, kAbsent), true;
      const std::vector<int> partners = partners_of(*this, node);
      const auto found = std::ranges::find_if(partners, [&](int value) {
        return probes.is_inferred(value) && probes.motion(value) != 0;
      });
      if (found != partners.end()) return visit(node, *found), true;
      for (const int value : partners) watchers.emplace(value, number);
      waiting.insert(number);
      return false;
    });
    for (const int value : node.outputs) {
      if (!has_run || value == kAbsent) continue;
      for (const Node* user : uses.users(value)) {
        if (--missing[numbers[user]] == 0) ready.insert(numbers[user]);
      }
      for (auto [watcher, end] = watchers.equal_range(value); watcher != end; ++watcher) {
        if (waiting.erase(watcher->second) != 0) ready.insert(watcher->second);
      }
    }
  }
}

void Follower::visit(Node& node, int partner) {
  const size_t first_added = graph.nodes.size();
  if (node.is("Resize")) follow_resize(*this, node, partner);
  if (node.is("Expand")) follow_expand(*this, node, partner);
  if (formula_of(node)) follow_broadcast(*this, node);
  if (node.is("Tile")) follow_tile(*this, node);
  if (node.is("Reshape")) follow_reshape(*this, node);
  if (node.is("Slice")) follow_slice(*this, node);
  if (node.is("Gather")) follow_gather(*this, node);
  if (node.is("GatherND") || node.is("ScatterND") || node.is("GridSample"))
    follow_points(*this, node);
  if (node.is("Split")) follow_split(*this, node);
  if (node.is("Pad")) follow_pad(*this, node);
  if (node.is("MaxPool") || node.is("AveragePool")) follow_pool(*this, node);
  for (size_t i = first_added; i < graph.nodes.size(); ++i) note(graph.nodes[i]);
  try {
    probes.infer(node);
  } catch (const Error&) {
    // The error itself would speak of a probe's size, which the user never gave.
    fail("it does not run at other sizes");
  }
  // Its scales may be worked out from a constant size.
  if (node.is("Resize")) {
    for (const auto [value, axis] : probes.moving_sides(node.inputs[0])) {
      const Side result{node.outputs[0], axis};
      if (probes.motion(result) == 0 && probes.size(result) > 1) fail("its size is a constant");
    }
  }
  note(node);
  order_.push_back(&node);
}

void Follower::note(const Node& node) {
  strides_.resize(graph.values.size());
  pictures_.resize(graph.values.size(), kAbsent);
  // Operands have equal sizes, so the one with the least rounding speaks for all.
  Strides inherited{};
  int picture = kAbsent;
  const bool has_sizes = node.is("Resize") && node.has_input(3);
  for (size_t i = has_sizes ? 3 : 0; i < node.inputs.size(); ++i) {
    if (!node.has_input(i)) continue;
    const int value = node.inputs[i];
    for (size_t axis = 0; axis < inherited.size(); ++axis) {
      const int64_t given = strides_[value][axis];
      if (given != 0 && (inherited[axis] == 0 || given < inherited[axis])) inherited[axis] = given;
    }
    if (picture == kAbsent && probes.motion(value) != 0) picture = pictures_[value];
  }
  const int input = graph.inputs[freedom_.input];
  for (const int value : node.outputs) {
    if (value == kAbsent) continue;
    const std::vector<Side> moving = probes.moving_sides(value);
    const bool holds_sizes = probes.declared().constant(value) != nullptr;
    Motion seen = 0;
    for (const Side side : moving) {
      if (!std::has_single_bit(probes.motion(side))) continue;
      seen |= probes.motion(side);
      sides_.insert(probes.size(side));
      const int axis = std::countr_zero(probes.motion(side));
      const auto change = [&](Side of) { return probes.size(of, axis + 1) - probes.size(of); };
      const int64_t step = change({input, freedom_.axes[axis].axis});
      const int64_t own = step / std::gcd(step, change(side));
      strides_[value][axis] = std::lcm(own, std::max<int64_t>(inherited[axis], 1));
      all_strides_[axis] = std::lcm(all_strides_[axis], own);
    }
    for (size_t axis = 0; axis < inherited.size(); ++axis) {
      const bool moves = (probes.motion(value) >> axis & 1) != 0;
      if (strides_[value][axis] == 0 && (moves || holds_sizes)) {
        strides_[value][axis] = inherited[axis];
      }
    }
    const bool is_picture = probes.rank(value) == 4 && moving.size() == 2 && seen == 0b11;
    pictures_[value] = varied == Varied::batch ? input : is_picture ? value : picture;
  }
}

// Broadcasting a constant can give a picture of the declared size without any node's failing.
void Follower::check_outputs() {
  for (const int value : graph.outputs) {
    const Node* const node = uses.producer(value);
    if (node == nullptr) continue;
    const auto stays = [&](int axis) { return probes.motion({value, axis}) == 0; };
    const auto keeps_a_side = [&](int axis) {
      const int64_t size = probes.size({value, axis});
      return stays(axis) && size > 1 && is_a_side(size);
    };
    const bool is_fixed =
        varied == Varied::batch
            ? probes.rank(value) == 4 && stays(0)
            : probes.rank(value) == 4 && (keeps_a_side(2) || (stays(1) && keeps_a_side(3)));
    if (is_fixed) fail(graph.describe(*node), ": its result keeps shape ", probes.shape(value));
    if (probes.rank(value) == 4 && probes.motion(value) == 0 && probes.shape(value)[2] > 1 &&
        probes.shape(value)[3] > 1) {
      guess(*node, concat("gives shape ", probes.shape(value), ", which is taken as a constant"));
    }
  }
}

void Follower::guess(const Node& node, const std::string& text) {
  freedom_.guesses.push_back({graph.describe(node) + ' ' + text});
}

void Follower::guess_off_strides(const Node& node, const std::string& text, int value) {
  periods_.emplace_back(freedom_.guesses.size(), value);
  guess(node, text);
}

void Follower::guess_off_declared(const Node& node, const std::string& text) {
  guess(node, text);
  for (const FreedAxis& freed : freedom_.axes) {
    freedom_.guesses.back().periods.push_back(freed.declared);
  }
}

void Follower::keep_remainders(const Node& node, int value) {
  remainders_.emplace_back(&node, value);
}

void Follower::keep_some_multiple(const Node& node) {
  if (pads_to_multiple_ == nullptr) pads_to_multiple_ = &node;
}

void Follower::require(size_t axis, int64_t multiple, const Node& node) {
  FreedAxis& freed = freedom_.axes[axis];
  if (multiple <= 1 || freed.multiple % multiple == 0) return;
  freed.multiple = std::lcm(freed.multiple, multiple);
  freed.needed_by = graph.describe(node);
}

void Follower::conclude() {
  for (size_t axis = 0; axis < freedom_.axes.size(); ++axis) {
    for (const auto& [index, value] : periods_) {
      freedom_.guesses[index].periods.push_back(std::max<int64_t>(strides_[value][axis], 1));
    }
    if (varied == Varied::batch) continue;
    if (pads_to_multiple_ != nullptr) {
      const int64_t declared = freedom_.axes[axis].declared;
      const int64_t strides = std::gcd(all_strides_[axis], declared);
      require(axis, strides > 1 ? strides : least_factor(declared), *pads_to_multiple_);
    }
    for (const auto& [node, value] : remainders_) require(axis, strides_[value][axis], *node);
  }
}

}  // namespace bandloom::graph
