// Rules for nodes that count from a border, such as Slice, Gather and Pad.
#include <algorithm>
#include <cstdlib>
#include <limits>

#include "graph/ops/copies.h"
#include "graph/ops/window.h"
#include "graph/sizes/follower.h"

namespace bandloom::graph {
namespace {

// Exporters write an open end as the largest int32 or int64, or about that.
constexpr int64_t kOpenEnd = 1 << 30;
constexpr int64_t kToTheEnd = std::numeric_limits<int64_t>::max();

bool is_open_end(int64_t index) {
  return index >= kOpenEnd || index <= -kOpenEnd;
}

// Whether an index stands for the same distance from a border at every size.
bool is_margin(int64_t index, int64_t size) {
  return is_open_end(index) || !may_come_from(std::abs(index), size);
}

bool is_a_half_or_third(int64_t index, int64_t size) {
  const auto is = [&](int64_t above, int64_t below) {
    return std::abs(index) == size * above / below ||
           std::abs(index) == (size * above + below - 1) / below;
  };
  return !is_margin(index, size) && (is(1, 2) || is(1, 3) || is(2, 3) || is(3, 4));
}

class SliceRule {
 public:
  SliceRule(Follower& follower, Node& node) : follower_(follower), node_(node) {}

  void apply() {
    Probes& probes = follower_.probes;
    const Call call = follower_.call(node_);
    const Dims starts = call.integers(1);
    const Dims ends = call.integers(2);
    const Dims axes = checked_axes(
        call.gives(3) ? call.integers(3) : all_axes(static_cast<int>(ends.size())), call.rank());
    const Dims steps = call.gives(4) ? call.integers(4) : Dims(ends.size(), 1);
    std::map<size_t, int> entries;
    for (size_t i = 0; i < axes.size(); ++i) {
      const Side side{node_.inputs[0], static_cast<int>(axes[i])};
      if (probes.motion(side) == 0) continue;
      const int64_t size = probes.size(side);
      const auto baked = [&](size_t input, int64_t index, int64_t otherwise) {
        return probes.is_baked(node_.inputs[input], i) ? index : otherwise;
      };
      const int64_t start = baked(1, starts[i], 0);
      const int64_t end = baked(2, ends[i], kToTheEnd);
      range_ = concat(starts[i], ':', is_open_end(ends[i]) ? "" : concat(ends[i]), " of ", size);
      const int64_t step = std::clamp(steps[i], -size, size);
      if (std::abs(step) > 2 && may_come_from(std::abs(step), size)) {
        follower_.guess(node_, concat("steps by ", step, ", which is taken as a constant"));
      }
      if (step < 0) {
        if (!is_margin(start, size) || !is_margin(end, size) ||
            (start >= size - 1 && start > 0 && !is_open_end(start))) {
          fail("it keeps the constant range ", range_);
        }
      } else if (const int64_t freed = freed_end(start, end, size); freed != end) {
        entries[i] = probes.add_integers({freed});
      }
    }
    if (entries.empty()) return;
    const int wide = probes.add_node("Cast", {node_.inputs[2]}, {{"to", onnx_code_of(DType::i64)}});
    node_.inputs[2] = probes.add_replaced(wide, entries);
  }

 private:
  int64_t freed_end(int64_t start, int64_t end, int64_t size) {
    const bool ends_early = end >= 0 && 2 * end <= size;
    if (2 * start > size || is_a_half_or_third(start, size) ||
        (ends_early && !is_margin(end, size))) {
      fail("it keeps the constant range ", range_);
    }
    if (end < 0 || is_open_end(end) || ends_early) {
      if (!is_margin(start, size) || !is_margin(end, size) || (start > 0 && 2 * start == size)) {
        follower_.guess(node_, concat("keeps ", range_, ", whose bounds are taken as constants"));
      }
      return end;
    }
    const std::string text =
        concat("keeps ", range_, ", which is taken as a distance from the borders");
    // A crop that removes nothing here undoes padding or rounding at other sizes.
    if (end == size) follower_.keep_remainders(node_, node_.inputs[0]);
    if (end == size && start == 0 && follower_.has_empty_pad) {
      follower_.guess_off_declared(node_, text);
    } else {
      follower_.guess(node_, text);
    }
    return end >= size ? kToTheEnd : end - size;
  }

  Follower& follower_;
  Node& node_;
  std::string range_;  ///< for messages
};

// The window that alone reads a Pad; empty if there is none.
std::vector<WindowAxis> window_after(const Follower& follower, const Node& pad) {
  const Node* const user = follower.uses.sole_user(pad.outputs[0]);
  const bool slides = user != nullptr && user->inputs[0] == pad.outputs[0] &&
                      (user->is("Conv") || user->is("MaxPool") || user->is("AveragePool"));
  return slides ? window_of(follower.call(*user)) : std::vector<WindowAxis>{};
}

void follow_empty_pad(Follower& follower, const Node& node) {
  // Exporters put one before a 1x1 convolution that reflects, and old ones before each mean.
  const std::vector<WindowAxis> window = window_after(follower, node);
  const Node* const user = follower.uses.sole_user(node.outputs[0]);
  const auto is_point = [](const WindowAxis& axis) { return axis.kernel == 1; };
  if (!window.empty() && (std::ranges::all_of(window, is_point) ||
                          (user->is("AveragePool") && !user->has("count_include_pad") &&
                           user->pooling == Pooling::plain))) {
    return;
  }
  // It makes up for rounding, as in a U-Net, if it meets a picture that it does not come from.
  const auto is_earlier = [&](int value) { return follower.probes.is_inferred(value); };
  if (std::ranges::any_of(partners_of(follower, node), is_earlier) && user != nullptr &&
      user->is("Concat")) {
    return follower.keep_remainders(node, node.inputs[0]);
  }
  follower.has_empty_pad = true;
  follower.keep_some_multiple(node);
  follower.guess_off_declared(
      node, "adds nothing at the declared size, and is taken to pad only to the least multiple");
}

}  // namespace

void follow_slice(Follower& follower, Node& node) {
  SliceRule(follower, node).apply();
}

void follow_gather(Follower& follower, Node& node) {
  Probes& probes = follower.probes;
  const Side side{node.inputs[0],
                  checked_axis(node.integer("axis", 0), probes.rank(node.inputs[0]))};
  const Constant* const constant = follower.graph.constant(node, 1);
  if (probes.motion(side) == 0 || constant == nullptr) return;
  const int64_t size = probes.size(side);
  const Dims indices = integers_of(constant->view());
  const auto is_late = [&](int64_t index) { return index > 0 && 2 * index >= size; };
  if (std::ranges::all_of(indices, [&](int64_t i) { return is_margin(i, size) && !is_late(i); })) {
    return;
  }
  if (indices.size() > 1) fail("it picks ", indices.size(), " constant indices of ", size);
  const int64_t index = indices[0];
  if (is_late(index) && is_margin(size - 1 - index, size) && !is_a_half_or_third(index, size)) {
    node.inputs[1] = probes.add_constant(
        make_constant(DType::i64, constant->layout.shape, {static_cast<double>(index - size)}));
    return follower.guess(node, concat("picks ", index, " of ", size, ", which is taken as ",
                                       index - size, ", from the end"));
  }
  if (is_a_half_or_third(index, size)) fail("it picks the constant index ", index, " of ", size);
  follower.guess(node, concat("picks ", index, " of ", size, ", which is taken as a constant"));
}

// A list of points that does not grow with the axes that it indexes was made for their one size.
void follow_points(const Follower& follower, const Node& node) {
  const Probes& probes = follower.probes;
  const int64_t depth = node.is("GridSample")
                            ? probes.rank(node.inputs[0])
                            : node.integer("batch_dims", 0) + probes.shape(node.inputs[1]).back();
  for (const Side side : probes.moving_sides(node.inputs[0])) {
    if (side.axis >= depth || (probes.motion(side) & probes.motion(node.inputs[1])) != 0) continue;
    fail("it has constant places on an axis of ", probes.size(side));
  }
}

// Parts of a constant length are exported as a number of equal ones, if they come out even.
void follow_split(Follower& follower, const Node& node) {
  const int x = node.inputs[0];
  const int axis = checked_axis(node.integer("axis", 0), follower.probes.rank(x));
  if (follower.probes.motion({x, axis}) == 0) return;
  follower.guess(node, concat("is taken to make ", node.outputs.size(), " parts of any length"));
}

void follow_pad(Follower& follower, const Node& node) {
  const Probes& probes = follower.probes;
  if (follower.varied == Varied::batch || follower.graph.constant(node, 1) == nullptr ||
      probes.motion(node.inputs[0]) == 0) {
    return;
  }
  const Padding padding = padding_of(follower.call(node));
  const Dims none(padding.before.size());
  if (padding.before == none && padding.after == none) return follow_empty_pad(follower, node);
  const std::vector<WindowAxis> window = window_after(follower, node);
  for (const Side side : probes.moving_sides(node.inputs[0])) {
    const int64_t before = padding.before[side.axis];
    const int64_t after = padding.after[side.axis];
    const std::string text =
        concat("pads by ", Dims{before, after}, ", which is taken as the same at every size");
    const WindowAxis* const axis =
        side.axis < 2 || window.empty() ? nullptr : &window[side.axis - 2];
    const bool serves_window = axis != nullptr && std::min(before, after) >= 0 &&
                               before + after + axis->before + axis->after < axis->span();
    if (serves_window && axis->stride > 1 && before != after) {
      // TensorFlow's "same" padding, where a module works it out.
      return follower.guess_off_strides(node, text,
                                        follower.uses.sole_user(node.outputs[0])->outputs[0]);
    }
    if (!serves_window && (before != after || !is_margin(before, probes.size(side)))) {
      return follower.guess(node, text);
    }
  }
}

}  // namespace bandloom::graph
