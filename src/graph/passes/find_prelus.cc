// Exporters spell PRelu in many ways. Each is made of functions that have one slope above zero and
// another below, so those slopes are followed through the graph instead of matching each spelling.
#include <algorithm>
#include <cmath>
#include <map>

#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"

namespace bandloom::graph {
namespace {

// Of one channel.
struct Slopes {
  float above = 1;
  float below = 1;
};

struct Kinked {
  int source = kAbsent;
  std::vector<Slopes> channels;
};

// The greater of two such functions has the lesser slope below zero.
Slopes greater(Slopes a, Slopes b) {
  return {std::max(a.above, b.above), std::min(a.below, b.below)};
}

Slopes times(Slopes a, float factor) {
  return {a.above * factor, a.below * factor};
}

Slopes lesser(Slopes a, Slopes b) {
  return times(greater(times(a, -1), times(b, -1)), -1);
}

class Follower {
 public:
  explicit Follower(Graph& graph) : graph_(graph), uses_(graph) {}

  void visit(Node& node) {
    if (node.custom || node.outputs.size() != 1) return;
    const Layout& layout = graph_.layout(node.outputs[0]);
    if (!is_picture(layout) || layout.dtype != DType::f32) return;
    shape_ = layout.shape;
    const std::optional<Kinked> result = follow(node);
    if (!result) return;
    known_[node.outputs[0]] = *result;
    std::vector<double> slopes;
    for (const Slopes channel : result->channels) {
      if (channel.above != 1 || !std::isfinite(channel.below)) return;
      slopes.push_back(channel.below);
    }
    if (node.inputs.size() == 1 && node.inputs[0] == result->source) return;
    const int slope = graph_.add_constant(make_constant(DType::f32, {shape_[1], 1, 1}, slopes));
    node.become("PRelu", {result->source, slope});
  }

 private:
  // A constant counts only if it is 0, which suits any source.
  std::optional<Kinked> operand(int value) const {
    if (scalar_of(graph_, value) == 0.0F) return Kinked{kAbsent, {size_t(shape_[1]), {0, 0}}};
    if (graph_.constant(value) != nullptr || graph_.shape(value) != shape_) return std::nullopt;
    const auto found = known_.find(value);
    return found != known_.end() ? found->second : Kinked{value, std::vector<Slopes>(shape_[1])};
  }

  template <class Combine>
  std::optional<Kinked> combine(int first, int second, const Combine& function) const {
    std::optional<Kinked> a = operand(first);
    const std::optional<Kinked> b = operand(second);
    if (!a || !b) return std::nullopt;
    if (a->source == kAbsent) a->source = b->source;
    if (a->source == kAbsent || (b->source != kAbsent && b->source != a->source))
      return std::nullopt;
    for (size_t i = 0; i < a->channels.size(); ++i) {
      a->channels[i] = function(a->channels[i], b->channels[i], i);
    }
    return a;
  }

  std::optional<Kinked> follow_where(const Node& node) const {
    const Node* const test = uses_.producer(node.inputs[0]);
    if (test == nullptr || test->custom) return std::nullopt;
    const bool is_greater = test->op.starts_with("Greater");
    if ((!is_greater && !test->op.starts_with("Less")) ||
        scalar_of(graph_, test->inputs[1]) != 0.0F) {
      return std::nullopt;
    }
    auto result = combine(node.inputs[is_greater ? 1 : 2], node.inputs[is_greater ? 2 : 1],
                          [](Slopes a, Slopes b, size_t) { return Slopes{a.above, b.below}; });
    return result && result->source == test->inputs[0] ? result : std::nullopt;
  }

  std::optional<Kinked> follow(const Node& node) const {
    if (node.is("Where")) return follow_where(node);
    const auto unary = [&](const auto& function) {
      return combine(node.inputs[0], node.inputs[0],
                     [&](Slopes a, Slopes, size_t) { return function(a); });
    };
    const auto binary = [&](const auto& function) {
      return combine(node.inputs[0], node.inputs[1],
                     [&](Slopes a, Slopes b, size_t) { return function(a, b); });
    };
    const auto plus = [](Slopes a, Slopes b) {
      return Slopes{a.above + b.above, a.below + b.below};
    };
    if (node.is("Relu")) return unary([](Slopes a) { return greater(a, {0, 0}); });
    if (node.is("Abs")) return unary([](Slopes a) { return greater(a, times(a, -1)); });
    if (node.is("Neg")) return unary([](Slopes a) { return times(a, -1); });
    if (node.is("Max")) return binary(greater);
    if (node.is("Min")) return binary(lesser);
    if (node.is("Add")) return binary(plus);
    if (node.is("Sub")) return binary([&](Slopes a, Slopes b) { return plus(a, times(b, -1)); });
    if (!node.is("Mul") && !node.is("Div")) return std::nullopt;
    const size_t side = node.is("Mul") && graph_.constant(node, 0) != nullptr ? 0 : 1;
    const auto factors = along_channels(graph_, node.inputs[side], shape_, 1);
    if (!factors) return std::nullopt;
    const int x = node.inputs[1 - side];
    return combine(x, x, [&](Slopes a, Slopes, size_t channel) {
      return times(a, node.is("Mul") ? (*factors)[channel] : 1 / (*factors)[channel]);
    });
  }

  Graph& graph_;
  const Uses uses_;
  Dims shape_;
  std::map<int, Kinked> known_;
};

}  // namespace

void find_prelus(Graph& graph) {
  Follower follower(graph);
  for (Node& node : graph.nodes) follower.visit(node);
  graph.tidy();
}

}  // namespace bandloom::graph
