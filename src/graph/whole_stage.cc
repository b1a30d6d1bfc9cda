// Stages of one node that needs all of its input.
#include <algorithm>
#include <functional>

#include "core/context.h"
#include "graph/fused.h"
#include "graph/fused_matmul.h"
#include "graph/stage.h"
#include "matmul/kernels.h"

namespace bandloom::graph {
namespace {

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
