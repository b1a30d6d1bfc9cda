// Stages of one node that needs all of its input.
#include <algorithm>
#include <functional>

#include "bandloom/matmul.h"
#include "bandloom/sparse.h"
#include "core/context.h"
#include "core/scratch.h"
#include "graph/fused.h"
#include "graph/stage.h"
#include "matmul/kernels.h"

namespace bandloom::graph {
namespace {

using Evaluate = std::function<void(const Call&)>;

class WholeStage final : public Stage {
 public:
  WholeStage(const Graph& graph, const Node& node, const std::string& label, Evaluate evaluate)
      : node_(node),
        name_(graph.describe(node)),
        label_(concat(label, " to ", graph.shape(node.outputs[0]))),
        evaluate_(std::move(evaluate)) {
    std::ranges::copy_if(node.inputs, std::back_inserter(reads),
                         [](int v) { return v != kAbsent; });
    writes = node.outputs;
  }

  std::string explain() const override { return concat("whole tensors\n  ", label_, '\n'); }

  // Only the model's inputs and outputs may have gaps.
  void run(Tensors tensors, std::byte* /*workspace*/, Executor& executor) const override {
    std::vector<ConstantPtr> copies;
    Call call{node_, {}, {}, &executor};
    for (const int value : node_.inputs) {
      ConstView& view = call.in.emplace_back(value == kAbsent ? View{} : tensors[value]);
      if (!is_contiguous(view.layout)) view = copies.emplace_back(copy_of(view))->view();
      view.layout = Layout::contiguous(view.layout.dtype, view.layout.shape);
    }
    for (const int value : node_.outputs) {
      const View& given = tensors[value];
      const Layout layout = Layout::contiguous(given.layout.dtype, given.layout.shape);
      call.out.push_back(is_contiguous(given.layout)
                             ? View{given.data, layout}
                             : copies.emplace_back(std::make_shared<Constant>(layout))->view());
    }
    detail::with_context(name_, [&] { evaluate_(call); });
    for (size_t i = 0; i < call.out.size(); ++i) {
      const View& given = tensors[node_.outputs[i]];
      if (given.data != call.out[i].data) copy_view(call.out[i], given, executor);
    }
  }

 private:
  Node node_;
  std::string name_;
  std::string label_;
  Evaluate evaluate_;
};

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

}  // namespace

std::shared_ptr<Stage> whole_stage(const Graph& graph, const Node& node, const Target& target) {
  if (!node.fused) {
    const Operator* const op = find_operator(node);
    return std::make_shared<WholeStage>(graph, node, node.op,
                                        [op](const Call& call) { evaluate(*op, call); });
  }
  const bool narrows = target.precision == Precision::bf16 && detail::has_bf16_pairs(target.isa);
  const DType dtype = narrows ? DType::bf16 : DType::f32;
  return std::make_shared<WholeStage>(
      graph, node,
      concat(node.fused->label, node.fused->is_sparse ? ", sparse" : "", ", in ", dtype),
      fused_matmul(graph, node, target, dtype));
}

}  // namespace bandloom::graph
