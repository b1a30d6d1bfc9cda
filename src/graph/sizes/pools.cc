// The rule for MaxPool and AveragePool. An adaptive or global pool is exported as a plain one, with
// the window that it has at the declared size.
#include <algorithm>
#include <array>

#include "graph/ops/window.h"
#include "graph/sizes/follower.h"

namespace bandloom::graph {
namespace {

// No network slides a window of this many pixels.
constexpr int64_t kLeastGlobalWindow = 17;
constexpr size_t kMostFollowed = 32;

// Whether the result is spread over a larger picture or read by a dense layer. Both would fail if
// it had more than one pixel.
bool must_be_one_pixel(const Follower& follower, int pooled) {
  constexpr std::array<std::string_view, 4> kViews{"Flatten", "Reshape", "Squeeze", "Unsqueeze"};
  const Probes& probes = follower.probes;
  const auto pixels = [&](int value) {
    const Dims& shape = probes.shape(value);
    return shape.size() < 4 ? 0 : product(shape, 2, static_cast<int>(shape.size()));
  };
  std::vector<int> followed{pooled};
  for (size_t i = 0; i < std::min(followed.size(), kMostFollowed); ++i) {
    for (const Node* user : follower.uses.users(followed[i])) {
      const bool keeps = keeps_sides(follower, *user);
      if ((keeps || user->is("Expand") || user->is("Tile")) &&
          pixels(user->outputs[0]) > pixels(pooled)) {
        return true;
      }
      if ((user->is("Gemm") || user->is("MatMul")) && probes.rank(followed[i]) == 2) return true;
      if (keeps || std::ranges::any_of(kViews, [&](std::string_view op) { return user->is(op); })) {
        followed.push_back(user->outputs[0]);
      }
    }
  }
  return false;
}

// The axes that the window covers whole; empty unless it leaves the others alone.
Dims covered_axes(const Call& call, const std::vector<WindowAxis>& window) {
  Dims axes;
  for (int i = 0; i < std::ssize(window); ++i) {
    const WindowAxis& axis = window[i];
    if (axis.before != 0 || axis.after != 0 || axis.dilation != 1) return {};
    if (axis.kernel == 1 && axis.stride == 1) continue;
    if (axis.kernel != call.shape()[2 + i]) return {};
    axes.push_back(2 + i);
  }
  return axes;
}

void make_global(Follower& follower, Node& node, const Dims& axes) {
  const int x = node.inputs[0];
  if (std::ssize(axes) == follower.probes.rank(x) - 2) return node.become("Global" + node.op, {x});
  node.become(node.is("MaxPool") ? "ReduceMax" : "ReduceMean",
              {x, follower.probes.add_integers(axes)});
}

}  // namespace

void follow_pool(Follower& follower, Node& node) {
  const Probes& probes = follower.probes;
  const int x = node.inputs[0];
  const int y = node.outputs[0];
  if (follower.varied == Varied::batch || probes.motion(x) == 0) return;
  const Call call = follower.call(node);
  const std::vector<WindowAxis> window = window_of(call);
  const Dims kernel = node.get("kernel_shape", Dims{});
  const int64_t widest = std::ranges::max(kernel);

  if (const Dims axes = covered_axes(call, window); !axes.empty() && node.outputs.size() == 1) {
    const bool is_oblong = std::ranges::min(kernel) > 2 && std::ranges::min(kernel) != widest;
    if (is_oblong || must_be_one_pixel(follower, y)) return make_global(follower, node, axes);
    if (node.pooling == Pooling::adaptive || widest >= kLeastGlobalWindow) {
      follower.guess(node, concat("has a window of ", kernel, ", which is taken as a whole side"));
      return make_global(follower, node, axes);
    }
  }

  bool tiles = widest > 1;
  bool is_large = false;
  for (int i = 0; i < std::ssize(window); ++i) {
    const WindowAxis& axis = window[i];
    const int64_t size = call.shape()[2 + i];
    tiles &= axis.stride == axis.kernel && size % axis.kernel == 0 && axis.before + axis.after == 0;
    const bool is_whole = axis.stride == 1 && axis.output == 1;
    is_large |= axis.stride == axis.kernel || is_whole
                    ? axis.kernel > 2 && may_come_from(axis.kernel, size)
                    : axis.kernel >= 9 && 4 * axis.kernel >= size;
  }
  const std::string text = concat("has a window of ", kernel, ", which is taken as a constant");
  if (widest == 1 &&
      std::ranges::all_of(window, [](const WindowAxis& axis) { return axis.stride == 1; })) {
    follower.guess(node, "does nothing, though it may have been an adaptive pool to this size");
  } else if (tiles && node.pooling == Pooling::adaptive) {
    // Where they do not divide the picture, its windows overlap.
    follower.keep_remainders(node, y);
    follower.guess(node, text + ", though the pool was an adaptive one");
  } else if (is_large) {
    follower.guess(node, text);
  } else if (tiles && node.pooling == Pooling::unknown) {
    follower.guess_off_strides(node, text + ", though the pool may have been an adaptive one", y);
  }
}

}  // namespace bandloom::graph
