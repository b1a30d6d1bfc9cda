#include "graph/fused_matmul.h"

#include "bandloom/matmul.h"
#include "bandloom/sparse.h"
#include "core/workspace.h"
#include "cpu/matmul/matmul.h"
#include "cpu/simd/matrix.h"
#include "cpu/sparse/spmm.h"
#include "graph/fused.h"

namespace bandloom::graph {
namespace {

// (N, K), with the gain in it.
ConstantPtr scaled_rows(const Constant& weight, const Fused& fused, DType dtype) {
  const Layout rows = fused.transposed ? weight.layout : permuted(weight.layout, {1, 0});
  std::vector<double> values = reals_of(copy_of({weight.data.data(), rows})->view());
  for (size_t i = 0; i < values.size() && !fused.gain.empty(); ++i) {
    values[i] *= fused.gain[i / rows.shape[1]];
  }
  return make_constant(dtype, rows.shape, values);
}

Layout as_rows(const Layout& layout, DType dtype) {
  return Layout::contiguous(dtype,
                            {product(layout.shape, 0, layout.rank() - 1), layout.shape.back()});
}

}  // namespace

Binding fused_matmul(const Graph& graph, const Node& node, const Target& target, DType dtype) {
  const Fused& fused = *node.fused;
  const ConstantPtr& weight = graph.values[fused.weight].constant;
  const detail::InlineLayout x = as_rows(graph.layout(node.inputs[0]), dtype);
  const detail::InlineLayout y = as_rows(graph.layout(node.outputs[0]), DType::f32);
  const Epilogue epilogue{fused.bias, fused.activation};
  const std::string form = concat(fused.is_sparse, fused.transposed, dtype, name_of(target.isa));
  Binding product;
  if (fused.is_sparse) {
    const auto matrix = target.weights.get(weight, form, fused.gain, [&] {
      return std::make_shared<SparseMatrix>(
          SparseMatrix::from_dense(scaled_rows(*weight, fused, dtype)->view()));
    });
    const detail::InlineLayout columns = permuted(x, {1, 0});
    const detail::InlineLayout results = permuted(y, {1, 0});
    const auto bound = std::make_shared<const detail::BoundSpmm>(
        *matrix, columns, results, epilogue, SpmmStrategy::automatic, target.max_workers);
    // The cache has the matrix only while someone holds this pointer.
    product = {bound->workspace_size(),
               [matrix, bound, columns, results](const Operands& operands) {
                 bound->run({operands.in[0], columns}, {operands.out[0], results},
                            operands.workspace, operands.executor);
               }};
  } else {
    const auto matrix = target.weights.get(weight, form, fused.gain, [&] {
      const ConstantPtr rows = scaled_rows(*weight, fused, dtype);
      return std::make_shared<PackedMatrix>(
          ConstView{rows->data.data(), permuted(rows->layout, {1, 0})});
    });
    const auto bound = std::make_shared<const detail::BoundMatmul>(x, panels_of(*matrix), y,
                                                                   epilogue, target.max_workers);
    product = {bound->workspace_size(), [matrix, bound, x, y](const Operands& operands) {
                 bound->run({operands.in[0], x}, panels_of(*matrix), {operands.out[0], y},
                            operands.workspace, operands.executor);
               }};
  }
  if (dtype == DType::f32) return product;
  const detail::Converter narrow(target.isa, {DType::f32, dtype});
  const int64_t rest = detail::round_up(x.byte_count(), detail::kCacheLine);
  return {
      rest + product.workspace_size, [=](const Operands& operands) {
        narrow({static_cast<const std::byte*>(operands.in[0]), 0, sizeof(float)},
               {operands.workspace.data(), 0, size_of(dtype)}, 1, x.element_count());
        const void* const narrowed = operands.workspace.data();
        product.run(
            {{&narrowed, 1}, operands.out, operands.workspace.subspan(rest), operands.executor});
      }};
}

}  // namespace bandloom::graph
