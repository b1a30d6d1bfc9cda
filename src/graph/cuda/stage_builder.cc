#include "graph/cuda/stage_builder.h"

#include <algorithm>
#include <numeric>

#include "core/element.h"
#include "graph/fused.h"
#include "graph/ops/copies.h"
#include "graph/passes/passes.h"

namespace bandloom::graph {
namespace {

// With more channels, a tensor holds features and not a picture.
constexpr int64_t kMostPictureChannels = 4;

bool is_gpu_tensor(const Graph& graph, int value) {
  const Layout& layout = graph.layout(value);
  const DType dtype = layout.dtype;
  return is_picture(layout) &&
         (detail::is_narrow_float(dtype) || detail::is_byte(dtype) || dtype == DType::u16);
}

bool runs_on_gpu(const Graph& graph, const Node& node) {
  const auto suits = [&](int value) {
    return value == kAbsent || graph.constant(value) != nullptr || is_gpu_tensor(graph, value);
  };
  return std::ranges::all_of(node.inputs, suits) && std::ranges::all_of(node.outputs, suits) &&
         (lower_pointwise(graph, node, nullptr) || lower_other(graph, node, nullptr));
}

}  // namespace

void optimise_for_gpu(Graph& graph) {
  optimise(graph, {});
  std::map<std::string, std::vector<const Node*>> missing;
  for (const Node& node : graph.nodes) {
    if (!runs_on_gpu(graph, node)) missing[node.op].push_back(&node);
  }
  if (missing.empty()) return;
  std::string text = "a GPU cannot run these nodes, so the model needs the CPU:";
  for (const auto& [op, nodes] : missing) {
    text += "\n  " + graph.describe(*nodes[0]) +
            (nodes.size() > 1 ? concat(" and ", nodes.size() - 1, " more") : "");
  }
  fail<UnsupportedError>(text);
}

GpuStages make_gpu_stages(Graph& graph, const GpuTarget& target) {
  StageBuilder builder(graph, target);
  for (const Node& node : graph.nodes) {
    if (!lower_pointwise(graph, node, &builder)) lower_other(graph, node, &builder);
  }
  return std::move(builder).finish();
}

StageBuilder::StageBuilder(Graph& source, const GpuTarget& made_for)
    : graph(source), target(made_for), uses_(source) {
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    tensors_[graph.inputs[i]] =
        add_storage({Storage::Home::input, graph.layout(graph.inputs[i]), i});
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const int value = graph.outputs[i];
    Storage storage{Storage::Home::output, graph.layout(value), i};
    Dims order = storage.order;
    if (const Node* const transpose = uses_.producer(value, "Transpose"))
      order = order_of(call_of(graph, *transpose));
    for (int axis = 0; axis < 4; ++axis) storage.order[order[axis]] = axis;
    storage.layout = permuted(storage.layout, storage.order);
    outputs_[value] = transposed(add_storage(storage), order);
    result_.outputs.push_back(outputs_[value].storage);
  }
}

GpuTensor StageBuilder::add_storage(Storage storage) {
  result_.storages.push_back(std::move(storage));
  return {static_cast<int>(result_.storages.size() - 1), result_.storages.back().layout};
}

GpuTensor StageBuilder::new_tensor(DType dtype, const Dims& shape) {
  if (dtype == DType::f32 || shape[1] <= kMostPictureChannels)
    return add_storage({.layout = Layout::contiguous(dtype, shape)});
  // Every pixel then starts on 16 bytes.
  Layout layout = Layout::channels_last(
      dtype, {shape[0], detail::round_up(shape[1], 16 / size_of(dtype)), shape[2], shape[3]});
  layout.shape = shape;
  return add_storage({.layout = layout});
}

GpuTensor StageBuilder::new_tensor(const Layout& layout) {
  const bool narrows = layout.dtype == DType::f32 && layout.shape[1] > kMostPictureChannels;
  return new_tensor(narrows ? type_of_products(target.precision) : layout.dtype, layout.shape);
}

GpuTensor StageBuilder::new_tensor(int value) {
  return tensors_[value] =
             outputs_.contains(value) ? outputs_[value] : new_tensor(graph.layout(value));
}

GpuTensor StageBuilder::tensor_of(int value) {
  if (const auto chain = waiting_.extract(value)) add_chain(chain.mapped(), new_tensor(value));
  if (tensors_.contains(value)) return tensors_[value];
  const Constant& constant = *graph.constant(value);
  Dims shape = constant.layout.shape;
  shape.insert(shape.begin(), 4 - shape.size(), 1);
  auto tables = std::make_shared<gpu::Tables>(target.gpu);
  tables->add(floats_of(constant.view()));
  return tensors_[value] = add_storage({.home = Storage::Home::constant,
                                        .layout = Layout::contiguous(DType::f32, shape),
                                        .constant = tables});
}

int StageBuilder::add_value(GpuTensor tensor, const Layout& layout) {
  const int value = graph.add_value(layout);
  tensors_[value] = std::move(tensor);
  return value;
}

void StageBuilder::define(int value, GpuTensor tensor) {
  if (outputs_.contains(value)) {
    // The rows of an output's storage are what a slab makes.
    const GpuTensor& output = outputs_[value];
    const Storage& storage = result_.storages[output.storage];
    const Node* const transpose = uses_.producer(value, "Transpose");
    add_copy(transpose != nullptr ? tensor_of(transpose->inputs[0]) : tensor,
             {output.storage, storage.layout}, "the output");
  }
  tensors_[value] = std::move(tensor);
}

void StageBuilder::define(int value, int first, const std::vector<NodeLink>& links,
                          const std::string& label) {
  const bool joins = waiting_.contains(first) && uses_.sole_user(first) != nullptr &&
                     graph.layout(first).dtype == DType::f32 &&
                     graph.shape(first) == graph.shape(value) &&
                     waiting_[first].links.size() + links.size() <= gpu::kMaxSteps &&
                     std::ranges::count(links, first, &NodeLink::value) == 0;
  Chain chain =
      joins ? std::move(waiting_.extract(first).mapped()) : Chain{{{gpu::Step::take, first}}, {}};
  chain.links.insert(chain.links.end(), links.begin(), links.end());
  chain.label += (joins ? " + " : "") + label;
  waiting_[value] = std::move(chain);
  if (outputs_.contains(value)) tensor_of(value);
}

void StageBuilder::add_chain(const Chain& chain, const GpuTensor& result) {
  GpuStage stage{chain.label, {}, result, {}};
  std::vector<NodeLink> links = chain.links;
  for (NodeLink& link : links) {
    if (link.value == kAbsent) continue;
    if (const Constant* const constant = graph.constant(link.value);
        constant != nullptr && constant->count() == 1) {
      link = {link.step, kAbsent, floats_of(constant->view())[0]};
      continue;
    }
    const GpuTensor operand = tensor_of(link.value);
    const bool is_one_row = operand.layout.shape[kRows] == 1;
    stage.reads.push_back(
        {operand, [is_one_row](Range rows) { return is_one_row ? Range{0, 1} : rows; }});
  }
  stage.queue = [links](gpu::Call& call, const std::vector<InlineView>& reads,
                        const InlineView& out, Range rows) {
    std::vector<gpu::Link> placed;
    for (auto read = reads.begin(); const NodeLink& link : links) {
      placed.push_back({link.step, {}, link.scalar});
      if (link.value == kAbsent) continue;
      placed.back().operand = read->layout.shape[kRows] == 1 ? *read : rows_in(*read, rows);
      ++read;
    }
    queue_pointwise(call, rows_in(out, rows), placed);
  };
  add(std::move(stage));
}

void StageBuilder::add_copy(const GpuTensor& from, const GpuTensor& to, const std::string& label) {
  add_chain({{{gpu::Step::take, add_value(from, from.layout)}}, "copy into " + label}, to);
}

GpuStages StageBuilder::finish() && {
  return std::move(result_);
}

GpuTensor sliced(const GpuTensor& tensor, const Dims& start, const Dims& step, const Dims& size) {
  const auto cut = [=](InlineView view) {
    int64_t offset = 0;
    for (int axis = 0; axis < 4; ++axis) {
      offset += start[axis] * view.layout.byte_strides[axis];
      view.layout.byte_strides[axis] *= step[axis];
    }
    view.layout.shape = size;
    return InlineView{view.data == nullptr ? nullptr : static_cast<std::byte*>(view.data) + offset,
                      view.layout};
  };
  const bool follows_rows = tensor.row_shift && step[kRows] == 1;
  return {tensor.storage, cut({nullptr, tensor.layout}).layout,
          follows_rows ? std::optional(*tensor.row_shift + start[kRows]) : std::nullopt,
          [cut, inner = tensor.view_of](const InlineView& whole) { return cut(inner(whole)); }};
}

GpuTensor transposed(const GpuTensor& tensor, const Dims& order) {
  return {tensor.storage, permuted(tensor.layout, order),
          order[kRows] == kRows ? tensor.row_shift : std::nullopt,
          [order, inner = tensor.view_of](const InlineView& whole) {
            const InlineView view = inner(whole);
            return InlineView{view.data, permuted(view.layout, order)};
          }};
}

}  // namespace bandloom::graph
