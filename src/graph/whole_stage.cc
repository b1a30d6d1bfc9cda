// Stages of one node that needs all of its input.
#include <algorithm>

#include "core/arithmetic.h"
#include "core/context.h"
#include "cpu/matmul/kernels.h"
#include "graph/floats/whole.h"
#include "graph/fused.h"
#include "graph/fused_matmul.h"
#include "graph/ops/copies.h"
#include "graph/stage.h"

namespace bandloom::graph {
namespace {

Binding bind_node(const Graph& graph, const Node& node, const Target& target) {
  if (std::optional<Binding> binding = bind_floats(graph, node, target)) return *std::move(binding);
  Call call = call_of(graph, node);
  for (const int value : node.inputs) {
    call.constants.push_back(value == kAbsent ? nullptr : graph.values[value].constant);
  }
  for (ConstView& in : call.in) in.layout = Layout::contiguous(in.layout.dtype, in.layout.shape);
  for (const int value : node.outputs) {
    call.out.push_back(
        {nullptr, Layout::contiguous(graph.layout(value).dtype, graph.shape(value))});
  }
  call.max_workers = target.max_workers;
  call.weights = &target.weights;
  return graph::bind(*find_operator(node), call);
}

class WholeStage final : public Stage {
 public:
  WholeStage(const Graph& graph, const Node& node, const Target& target)
      : node_(node), name_(graph.describe(node)), max_workers_(target.max_workers) {
    std::ranges::copy_if(node.inputs, std::back_inserter(reads),
                         [](int v) { return v != kAbsent; });
    writes = node.outputs;
    keeps_bytes = only_reshapes(node);
    const bool narrows = target.precision == Precision::bf16 && detail::has_bf16_pairs(target.isa);
    const DType dtype = narrows ? DType::bf16 : DType::f32;
    label_ = node.fused ? concat(node.fused->label, node.fused->is_sparse ? ", sparse" : "",
                                 ", in ", dtype)
                        : node.op;
    label_ += concat(" to ", graph.shape(node.outputs[0]));
    binding_ = detail::with_context(name_, [&] {
      return node.fused ? fused_matmul(graph, node, target, dtype)
                        : bind_node(graph, node_, target);
    });
  }

  std::string explain() const override { return concat("whole tensors\n  ", label_, '\n'); }

  int64_t workspace_size() const override {
    return pointer_bytes() + static_cast<int64_t>(binding_.workspace_size);
  }

  void run(Tensors tensors, std::byte* workspace, Executor& executor) const override {
    const std::span pointers(reinterpret_cast<void**>(workspace),
                             node_.inputs.size() + writes.size());
    const std::span<void*> in = pointers.first(node_.inputs.size());
    const std::span<void*> out = pointers.last(writes.size());
    // Only the model's inputs and outputs may have gaps.
    std::vector<Buffer> copies;
    const auto gapless = [&](const detail::InlineView& given) -> detail::InlineView {
      if (is_contiguous(given.layout)) return given;
      return {copies.emplace_back(given.layout.byte_count()).data(),
              detail::InlineLayout::contiguous(given.layout.dtype, given.layout.shape)};
    };
    for (size_t i = 0; i < in.size(); ++i) {
      const detail::InlineView given =
          node_.has_input(i) ? tensors[node_.inputs[i]].view() : detail::InlineView();
      const detail::InlineView used = gapless(given);
      if (used.data != given.data) copy_view(given, used, executor, max_workers_);
      in[i] = used.data;
    }
    for (size_t i = 0; i < out.size(); ++i) out[i] = gapless(tensors[writes[i]].view()).data;
    detail::with_context(name_, [&] {
      binding_.run({in, out, {workspace + pointer_bytes(), binding_.workspace_size}, executor});
    });
    for (size_t i = 0; i < out.size(); ++i) {
      if (out[i] == tensors[writes[i]].data) continue;
      const detail::InlineView given = tensors[writes[i]].view();
      copy_view({out[i], detail::InlineLayout::contiguous(given.layout.dtype, given.layout.shape)},
                given, executor, max_workers_);
    }
  }

 private:
  int64_t pointer_bytes() const {
    return detail::round_up(
        int64_t{sizeof(void*)} * (std::ssize(node_.inputs) + std::ssize(writes)),
        detail::kCacheLine);
  }

  Node node_;
  std::string name_;
  std::string label_;
  int max_workers_;
  Binding binding_;
};

}  // namespace

std::shared_ptr<Stage> whole_stage(const Graph& graph, const Node& node, const Target& target) {
  return std::make_shared<WholeStage>(graph, node, target);
}

}  // namespace bandloom::graph
