#include <algorithm>

#include "graph/fused.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace bandloom::graph {
namespace {

// `norm` has a scale and a bias for each of `groups` runs of the channels of `x`.
int normalised(Rewriter& rewriter, const Node& norm, int x, const Dims& shape, int64_t groups) {
  const int64_t members = shape[1] / groups;
  const auto per_group = [&](int values) { return rewriter.reshaped(values, {1, groups, 1}); };
  const auto per_channel = [&](int values) {
    const int spread =
        rewriter.add("Expand", {values, rewriter.integers({shape[0], groups, members})});
    return rewriter.reshaped(spread, {shape[0], shape[1], 1, 1});
  };
  const auto mean_of = [&](int values) {
    const int means = rewriter.add("ReduceMean", {values, rewriter.integers({2, 3})});
    const int grouped = rewriter.reshaped(means, {shape[0], groups, members});
    return rewriter.add("ReduceMean", {grouped, rewriter.integers({2})});
  };
  const int mean = per_channel(mean_of(x));
  const int centred = rewriter.add("Sub", {x, mean});
  const int variance = mean_of(rewriter.add("Mul", {centred, centred}));
  const int floored = rewriter.add("Add", {variance, rewriter.number(norm.get("epsilon", 1e-5F))});
  const int gain = per_channel(
      rewriter.add("Div", {per_group(norm.inputs[1]), rewriter.add("Sqrt", {floored})}));
  const int bias = per_channel(per_group(norm.inputs[2]));
  // Subtracting again is faster than storing the differences.
  const int scaled = rewriter.add("Mul", {rewriter.add("Sub", {x, mean}), gain});
  return rewriter.add("Add", {scaled, bias});
}

}  // namespace

void spell_out_norms(Graph& graph) {
  const Uses uses(graph);
  Rewriter rewriter(graph);
  rewriter.replace_each([&](const Node& node) {
    const Node* norm = &node;
    const Node* first = &node;
    // torch exports a group's channels as one instance, between two Reshapes.
    if (node.is("Reshape")) {
      norm = uses.producer(node.inputs[0], "InstanceNormalization");
      first = norm == nullptr ? nullptr : uses.producer(norm->inputs[0], "Reshape");
    }
    if (first == nullptr || !norm->is("InstanceNormalization")) return kAbsent;
    const Layout& layout = graph.layout(first->inputs[0]);
    const Dims& instances = graph.shape(norm->inputs[0]);
    const auto is_float = [&](int value) { return graph.layout(value).dtype == DType::f32; };
    if (!is_picture(layout) || !std::ranges::all_of(norm->inputs, is_float) ||
        layout.shape != graph.shape(node.outputs[0]) || instances[0] != layout.shape[0] ||
        layout.shape[1] % instances[1] != 0) {
      return kAbsent;
    }
    return normalised(rewriter, *norm, first->inputs[0], layout.shape, instances[1]);
  });
}

}  // namespace bandloom::graph
