// Products whose weight is no constant, or that `fuse_matmuls` leaves.
#include "bandloom/matmul.h"

#include "cpu/matmul/matmul.h"
#include "graph/ops/broadcast.h"
#include "graph/ops/operator.h"

namespace bandloom::graph {
namespace {

ConstView operand(const Call& call, size_t input) {
  ConstView view = call.in[input];
  if (view.layout.dtype != DType::f32) {
    fail<TypeError>("it takes float32, float16 or bfloat16, not ", view.layout.dtype);
  }
  if (call.node.op == "MatMul") return view;
  const int rank = call.rank(input);
  if (input == 1 && rank != 2) fail("shape ", call.shape(input), " is not that of a matrix");
  if (rank > 1 && call.node.integer(input == 0 ? "transA" : "transB", 0) != 0) {
    Dims order = all_axes(rank);
    std::swap(order[rank - 2], order[rank - 1]);
    view.layout = permuted(view.layout, order);
  }
  return view;
}

Layouts infer_matmul(const Call& call) {
  const Dims shape = matmul_shape(operand(call, 0).layout.shape, operand(call, 1).layout.shape);
  if (call.node.has_input(2) && broadcast_shape(shape, call.shape(2)) != shape) {
    fail("shape ", call.shape(2), " does not broadcast to ", shape);
  }
  return {{DType::f32, shape, {}}};
}

Binding bind_matmul(const Call& call) {
  const detail::InlineLayout a = operand(call, 0).layout;
  const detail::InlineLayout b = operand(call, 1).layout;
  const detail::InlineLayout out = call.out[0].layout;
  const auto product = std::make_shared<const detail::BoundMatmul>(
      a, detail::InlineConstView(nullptr, b), out, detail::EpilogueView(), call.max_workers);
  const double alpha = call.node.get("alpha", 1.0F);
  const double beta = call.node.get("beta", 1.0F);
  const bool is_gemm = call.node.op == "Gemm";
  const bool adds = call.node.has_input(2) && beta != 0;
  const Layout added = adds ? call.in[2].layout : Layout{};
  return {product->workspace_size(), [=](const Operands& operands) {
            const detail::InlineView sums{operands.out[0], out};
            product->run({operands.in[0], a}, detail::InlineConstView(operands.in[1], b), sums,
                         operands.workspace, operands.executor);
            if (!is_gemm || (alpha == 1 && !adds)) return;
            const ConstView none = scalar_view(kZero);
            map_elements<double>(
                {ConstView{sums.data, out}, adds ? ConstView{operands.in[2], added} : none, none},
                sums, [&](double sum, double c, double) { return alpha * sum + beta * c; });
          }};
}

}  // namespace

std::span<const Operator> matmul_operators() {
  static constexpr std::array kOperators{bound_operator("MatMul", 2, 2, infer_matmul, bind_matmul),
                                         bound_operator("Gemm", 2, 3, infer_matmul, bind_matmul)};
  return kOperators;
}

}  // namespace bandloom::graph
