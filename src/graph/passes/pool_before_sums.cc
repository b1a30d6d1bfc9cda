#include <algorithm>

#include "core/arithmetic.h"
#include "graph/fused.h"
#include "graph/ops/reduce.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace bandloom::graph {

void pool_before_sums(Graph& graph) {
  // What is left then takes a few per cent of a convolution's time, and the rows stay in cache.
  constexpr int64_t kPooledRows = 8;
  Rewriter rewriter(graph);
  rewriter.replace_each([&](const Node& node) {
    const std::optional<Reduction> reduction = reduction_of(node);
    if (reduction != Reduction::mean && reduction != Reduction::sum) return kAbsent;
    const Layout& layout = graph.layout(node.inputs[0]);
    Dims axes = reduced_axes(call_of(graph, node));
    std::ranges::sort(axes);
    if (!is_picture(layout) || layout.dtype != DType::f32 || axes != Dims{2, 3} ||
        layout.shape[2] < 4 * kPooledRows) {
      return kAbsent;
    }
    const int64_t zero_rows = detail::round_up(layout.shape[2], kPooledRows) - layout.shape[2];
    const int means = rewriter.add("AveragePool", {node.inputs[0]},
                                   {{"kernel_shape", Dims{kPooledRows, 1}},
                                    {"strides", Dims{kPooledRows, 1}},
                                    {"pads", Dims{0, 0, zero_rows, 0}},
                                    {"count_include_pad", int64_t{1}}});
    const int total = rewriter.add("ReduceSum", {means, rewriter.integers(axes)},
                                   {{"keepdims", node.integer("keepdims", 1)}});
    const int64_t terms = reduction == Reduction::mean ? product(layout.shape, 2, 4) : 1;
    return rewriter.add("Div", {total, rewriter.number(static_cast<double>(terms) / kPooledRows)});
  });
}

}  // namespace bandloom::graph
