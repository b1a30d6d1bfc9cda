// Products whose weight is no constant, or that `fuse_matmuls` leaves.
#include "bandloom/matmul.h"

#include "core/scratch.h"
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

void evaluate_matmul(const Call& call) {
  const ConstView a = operand(call, 0);
  const ConstView b = operand(call, 1);
  const View& out = call.out[0];
  const MatmulPlan plan(a.layout, b.layout, out.layout, {});
  plan.run(a, b, out, detail::Scratch(plan.workspace_size()).span(), *call.executor);
  if (call.node.op == "MatMul") return;
  const double alpha = call.node.get("alpha", 1.0F);
  const double beta = call.node.get("beta", 1.0F);
  const ConstView none = scalar_view(kZero);
  map_elements<double>({out, call.node.has_input(2) && beta != 0 ? call.in[2] : none, none}, out,
                       [&](double sum, double c, double) { return alpha * sum + beta * c; });
}

}  // namespace

std::span<const Operator> matmul_operators() {
  static constexpr std::array kOperators{Operator{"MatMul", 2, 2, infer_matmul, evaluate_matmul},
                                         Operator{"Gemm", 2, 3, infer_matmul, evaluate_matmul}};
  return kOperators;
}

}  // namespace bandloom::graph
