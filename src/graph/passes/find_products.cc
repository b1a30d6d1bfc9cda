#include <algorithm>

#include "graph/ops/einsum.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace bandloom::graph {
namespace {

// (batch, rows, depth) times (batch, depth, columns), each a list of labels.
struct Roles {
  Dims batch;
  Dims rows;
  Dims depth;
  Dims columns;
};

// Empty if a label repeats in an operand, broadcasts, or is summed in just one.
std::optional<Roles> roles_in(const Equation& equation, const Call& call) {
  for (const size_t i : {0, 1}) {
    if (equation.shape_of(equation.inputs[i]) != call.shape(i)) return std::nullopt;
  }
  Dims labels = equation.output;
  for (const auto& [label, size] : equation.sizes) {
    if (std::ranges::count(labels, label) == 0) labels.push_back(label);
  }
  Roles roles;
  for (const int64_t label : labels) {
    const int64_t left = std::ranges::count(equation.inputs[0], label);
    const int64_t right = std::ranges::count(equation.inputs[1], label);
    const bool stays = std::ranges::count(equation.output, label) > 0;
    if (left > 1 || right > 1 || (!stays && left != right)) return std::nullopt;
    (!stays          ? roles.depth
     : left == right ? roles.batch
     : left == 1     ? roles.rows
                     : roles.columns)
        .push_back(label);
  }
  return roles;
}

Dims chained(Dims first, const Dims& second, const Dims& third) {
  first.insert(first.end(), second.begin(), second.end());
  first.insert(first.end(), third.begin(), third.end());
  return first;
}

int reordered(Rewriter& rewriter, int x, const Dims& from, const Dims& to) {
  Dims order;
  for (const int64_t label : to) order.push_back(std::ranges::find(from, label) - from.begin());
  return from == to ? x : rewriter.transposed(x, order);
}

}  // namespace

void find_products(Graph& graph) {
  Rewriter rewriter(graph);
  rewriter.replace_each([&](const Node& node) {
    if (!node.is("Einsum") || node.inputs.size() != 2) return kAbsent;
    const Call call = call_of(graph, node);
    const Equation equation = equation_of(call);
    const std::optional<Roles> roles = roles_in(equation, call);
    if (!roles || call.dtype() != DType::f32) return kAbsent;
    const auto count = [&](const Dims& labels) {
      return product(equation.shape_of(labels), 0, static_cast<int>(labels.size()));
    };
    const auto matrices = [&](size_t input, const Dims& down, const Dims& across) {
      const int x = reordered(rewriter, node.inputs[input], equation.inputs[input],
                              chained(roles->batch, down, across));
      Dims shape{count(down), count(across)};
      if (!roles->batch.empty()) shape.insert(shape.begin(), count(roles->batch));
      return rewriter.reshaped(x, shape);
    };
    const int sums = rewriter.add("MatMul", {matrices(0, roles->rows, roles->depth),
                                             matrices(1, roles->depth, roles->columns)});
    const Dims labels = chained(roles->batch, roles->rows, roles->columns);
    return reordered(rewriter, rewriter.reshaped(sums, equation.shape_of(labels)), labels,
                     equation.output);
  });
}

}  // namespace bandloom::graph
