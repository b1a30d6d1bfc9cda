#include "graph/fused_matmul.h"

#include "bandloom/matmul.h"
#include "bandloom/sparse.h"
#include "core/scratch.h"
#include "graph/fused.h"
#include "simd/matrix.h"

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

Evaluate fused_matmul(const Graph& graph, const Node& node, const Target& target, DType dtype) {
  const Fused& fused = *node.fused;
  const ConstantPtr& weight = graph.values[fused.weight].constant;
  const Layout x = as_rows(graph.layout(node.inputs[0]), dtype);
  const Layout y = as_rows(graph.layout(node.outputs[0]), DType::f32);
  const Epilogue epilogue{fused.bias, fused.activation};
  const std::string form = concat(fused.is_sparse, fused.transposed, dtype, name_of(target.isa));
  std::function<void(const void*, void*, Executor&)> multiply;
  if (fused.is_sparse) {
    const auto matrix = target.weights.get(weight, form, fused.gain, [&] {
      return std::make_shared<SparseMatrix>(
          SparseMatrix::from_dense(scaled_rows(*weight, fused, dtype)->view()));
    });
    const Layout columns = permuted(x, {1, 0});
    const Layout results = permuted(y, {1, 0});
    const SpmmPlan plan(*matrix, columns, results, {epilogue, {}, target.max_workers});
    multiply = [matrix, plan, columns, results](const void* in, void* out, Executor& executor) {
      plan.run({in, columns}, {out, results}, detail::Scratch(plan.workspace_size()).span(),
               executor);
    };
  } else {
    const auto matrix = target.weights.get(weight, form, fused.gain, [&] {
      const ConstantPtr rows = scaled_rows(*weight, fused, dtype);
      return std::make_shared<PackedMatrix>(
          ConstView{rows->data.data(), permuted(rows->layout, {1, 0})});
    });
    const MatmulPlan plan(x, *matrix, y, {epilogue, target.max_workers});
    multiply = [matrix, plan, x, y](const void* in, void* out, Executor& executor) {
      plan.run({in, x}, {out, y}, detail::Scratch(plan.workspace_size()).span(), executor);
    };
  }
  const detail::Converter narrow(target.isa, {DType::f32, dtype});
  return [=](const Call& call) {
    if (dtype == DType::f32) return multiply(call.in[0].data, call.out[0].data, *call.executor);
    const Constant narrowed(x);
    narrow({static_cast<const std::byte*>(call.in[0].data), 0, sizeof(float)},
           {narrowed.data.data(), 0, size_of(dtype)}, 1, x.element_count());
    multiply(narrowed.data.data(), call.out[0].data, *call.executor);
  };
}

}  // namespace bandloom::graph
