// The rule for Reshape. Its two shapes fall into *groups*: the shortest runs of axes with equal
// products. Only a group with an axis that moves needs a look.
#include <algorithm>

#include "graph/sizes/follower.h"

namespace bandloom::graph {
namespace {

struct Group {
  std::vector<Side> in;
  Range out;
};

std::vector<Group> groups_of(int value, const Dims& in, const Dims& out) {
  std::vector<Group> groups;
  int i = 0;
  int64_t j = 0;
  while (i < std::ssize(in) && j < std::ssize(out)) {
    Group& group = groups.emplace_back(Group{{{value, i}}, {j, j + 1}});
    for (int64_t left = in [i++], right = out[j++]; left != right;) {
      if (left < right) {
        group.in.push_back({value, i});
        left *= in[i++];
      } else {
        right *= out[j++];
      }
    }
    group.out.end = j;
  }
  // What is left has a size of 1.
  if (groups.empty()) groups.emplace_back();
  for (; i < std::ssize(in); ++i) groups.back().in.push_back({value, i});
  groups.back().out.end = std::ssize(out);
  return groups;
}

class ReshapeRule {
 public:
  ReshapeRule(Follower& follower, Node& node)
      : follower_(follower),
        probes_(follower.probes),
        node_(node),
        x_(node.inputs[0]),
        out_(probes_.shape(node.outputs[0])),
        target_(probes_.integers(node.inputs[1])),
        free_(std::ranges::find(target_, -1) - target_.begin()) {}

  void apply() {
    for (const Group& group : groups_of(x_, probes_.shape(x_), out_)) {
      Motion motion = 0;
      for (const Side side : group.in) motion |= probes_.motion(side);
      if (motion == 0 || follows_already(group) || restores_sides(group, motion) ||
          leaves_one_axis(group)) {
        continue;
      }
      const auto moves = [&](Side side) { return probes_.motion(side) != 0; };
      const bool has_free = free_ >= group.out.begin && free_ < group.out.end;
      if (!has_free || (free_ != group.out.end - 1 && std::ranges::count_if(group.in, moves) > 1)) {
        fail("it makes the constant shape ", out_);
      }
      follower_.guess(node_,
                      concat("makes shape ", target_, ", of which only -1 is taken to vary"));
    }
    node_.inputs[1] = probes_.add_replaced(node_.inputs[1], entries_);
  }

 private:
  bool follows_already(const Group& group) const {
    for (int probe = 1; probe < probes_.count(); ++probe) {
      const Dims target = probes_.integers(node_.inputs[1], probe);
      if (target.size() != target_.size()) fail("its rank depends on the size");
      double count = 1;
      for (int64_t axis = group.out.begin; axis < group.out.end; ++axis) {
        const bool copies = target[axis] == 0 && axis < probes_.rank(x_);
        count *= static_cast<double>(copies ? probes_.size({x_, static_cast<int>(axis)}, probe)
                                            : target[axis]);
      }
      if (count != probes_.product(group.in, probe)) return false;
    }
    return true;
  }

  // Whether the group has the sides of the picture that was flattened, as after a group norm.
  bool restores_sides(const Group& group, Motion motion) {
    const int picture = follower_.picture_behind(x_);
    if (picture == kAbsent) return false;
    std::vector<Side> sides = probes_.moving_sides(picture);
    std::erase_if(sides, [&](Side side) { return (probes_.motion(side) & motion) == 0; });
    const double rest = probes_.product(group.in) / probes_.product(sides);
    for (int probe = 1; probe < probes_.count(); ++probe) {
      if (probes_.product(group.in, probe) != rest * probes_.product(sides, probe)) return false;
    }
    // The channels may be as many as a side is long, so the picture's own place comes first.
    Dims places{sides[0].axis};
    for (int64_t place = group.out.begin; place < group.out.end; ++place) {
      places.insert(follower_.varied == Varied::batch ? places.end() : places.begin() + 1, place);
    }
    for (const int64_t place : places) {
      const int64_t end = place + std::ssize(sides);
      const auto has_size = [&](int64_t size, Side side) { return size == probes_.size(side); };
      if (place < group.out.begin || end > group.out.end ||
          !std::equal(out_.begin() + place, out_.begin() + end, sides.begin(), has_size)) {
        continue;
      }
      for (int64_t axis = place; axis < end; ++axis) {
        if (axis != free_) entries_[axis] = probes_.add_product({sides[axis - place]});
      }
      return true;
    }
    return false;
  }

  // Whether all axes but one are cut from those at the group's ends that do not move.
  bool leaves_one_axis(const Group& group) {
    const auto still = [&](auto side, const auto& end) {
      int64_t count = 1;
      for (; side != end && probes_.motion(*side) == 0; ++side) count *= probes_.size(*side);
      return count;
    };
    Range left = group.out;
    for (int64_t count = still(group.in.begin(), group.in.end());
         left.size() > 1 && count % out_[left.begin] == 0; ++left.begin) {
      count /= out_[left.begin];
    }
    for (int64_t count = still(group.in.rbegin(), group.in.rend());
         left.size() > 1 && count % out_[left.end - 1] == 0; --left.end) {
      count /= out_[left.end - 1];
    }
    if (left.size() != 1) return false;
    if (left.begin == free_) return true;
    // Whoever reads a flat output of a constant length may rely on that length.
    if (follower_.varied == Varied::sides && follower_.uses.is_output(node_.outputs[0]) &&
        group.in.size() > 1) {
      return false;
    }
    const int64_t others = product(out_, group.out.begin, group.out.end) / out_[left.begin];
    entries_[left.begin] =
        probes_.add_node("Div", {probes_.add_product(group.in), probes_.add_integers({others})});
    return true;
  }

  Follower& follower_;
  Probes& probes_;
  Node& node_;
  int x_;
  Dims out_;
  Dims target_;
  int64_t free_;  ///< the axis that is -1, or else the rank
  std::map<size_t, int> entries_;
};

}  // namespace

void follow_reshape(Follower& follower, Node& node) {
  const Probes& probes = follower.probes;
  const int x = node.inputs[0];
  if (probes.motion(x) == 0 || probes.declared().layout(x).element_count() == 0) return;
  ReshapeRule(follower, node).apply();
}

}  // namespace bandloom::graph
