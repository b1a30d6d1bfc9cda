// The nodes that a GPU runs besides the element-wise ones.
#include <algorithm>
#include <array>

#include "cuda/products/conv.h"
#include "cuda/resize/resize.h"
#include "cuda/shuffle.h"
#include "graph/cuda/stage_builder.h"
#include "graph/fused.h"
#include "graph/ops/copies.h"
#include "graph/ops/reduce.h"
#include "graph/ops/resize.h"

namespace bandloom::graph {
namespace {

using Reads = const std::vector<InlineView>&;

ConvOptions options_of(const Fused& fused) {
  ConvOptions options{.groups = fused.groups,
                      .padding_mode = fused.padding_mode,
                      .transposed = fused.transposed,
                      .shuffle = fused.shuffle.factor,
                      .shuffle_order = fused.shuffle.order};
  for (const int i : {0, 1}) {
    options.stride[i] = fused.window[i].stride;
    options.dilation[i] = fused.window[i].dilation;
    options.padding_before[i] = fused.window[i].before;
    options.padding_after[i] = fused.window[i].after;
  }
  return options;
}

void add_conv_stage(StageBuilder& builder, const Node& node) {
  const Fused& fused = *node.fused;
  const int value = node.outputs[0];
  const Layout sums = Layout::contiguous(DType::f32, builder.graph.shape(value));
  std::vector<GpuStage::Read> reads;
  reads.reserve(node.inputs.size());
  for (const int input : node.inputs) reads.push_back({builder.tensor_of(input), std::identity{}});
  const GpuTensor result = fused.out_grid ? builder.new_tensor(sums) : builder.new_tensor(value);

  const ConstantPtr& weight = builder.graph.values[fused.weight].constant;
  const auto share = [&](const std::string& form, const auto& make) {
    return builder.target.weights.get(weight, form, fused.gain, make);
  };
  const auto conv = std::make_shared<const gpu::KeptConv>(
      builder.target.gpu,
      gpu::ConvShapes{reads[0].tensor.layout, weight->layout.shape, result.layout,
                      options_of(fused)},
      type_of_products(builder.target.precision), weight->view(),
      Epilogue{fused.bias, fused.activation}, fused.gain, share);
  reads[0].rows = [conv](Range rows) { return conv->input_rows(rows); };
  builder.add({fused.label, reads, result,
               [conv](gpu::Call& call, Reads in, const InlineView& out, Range rows) {
                 conv->queue(call, in[0], out,
                             in.size() > 1 ? detail::Residual(in[1]) : std::nullopt, rows);
               }});
  if (!fused.out_grid) return;
  builder.define(value, builder.add_value(result, sums),
                 {{gpu::Step::divide, kAbsent, fused.out_grid->scale},
                  {gpu::Step::round},
                  {gpu::Step::add, kAbsent, static_cast<float>(fused.out_grid->zero_point)}},
                 "QuantizeLinear");
}

void add_resize_stage(StageBuilder& builder, const Node& node, const ResizeOptions& options) {
  const GpuTensor input = builder.tensor_of(node.inputs[0]);
  const GpuTensor result = builder.new_tensor(node.outputs[0]);
  const detail::ResizeProblem problem(
      {input.layout, result.layout, options, detail::Direction::forward});
  const auto band = std::make_shared<const detail::Band>(problem.band_of(problem.axes[0]));
  const auto rows_read = [band](Range rows) {
    return band->source.empty() ? band->positions(rows) : Range{0, band->in_size};
  };
  builder.add({"Resize",
               {{input, rows_read}},
               result,
               [options](gpu::Call& call, Reads in, const InlineView& out, Range rows) {
                 ResizeOptions cropped = options;
                 cropped.crop = {rows, {0, out.layout.shape[3]}};
                 const InlineView part = rows_in(out, rows);
                 const auto planned = cached_resize(
                     call.gpu(), {in[0].layout, part.layout, cropped, detail::Direction::forward},
                     in[0].data, part.data);
                 call.run(planned->program, in[0].data, part.data);
               }});
}

void add_shuffle_stage(StageBuilder& builder, const Node& node) {
  const ShuffleOptions options = shuffle_of(node);
  const bool grows = node.is("DepthToSpace");
  const int64_t factor = options.factor;
  const GpuTensor input = builder.tensor_of(node.inputs[0]);
  const GpuTensor result =
      builder.new_tensor(input.layout.dtype, builder.graph.shape(node.outputs[0]));
  const auto rows_read = [=](Range rows) {
    return grows ? Range{rows.begin / factor, rows.end / factor}
                 : Range{rows.begin * factor, rows.end * factor};
  };
  const auto queue = [=](gpu::Call& call, Reads in, const InlineView& out, Range rows) {
    const InlineView from = rows_in(in[0], rows_read(rows));
    const InlineView to = rows_in(out, rows);
    const detail::ShuffleProblem problem(
        from.layout, to.layout, options,
        grows ? detail::Shuffling::to_pixels : detail::Shuffling::to_channels);
    call.run(gpu::cached<gpu::PlannedShuffle>(problem,
                                              {&call.gpu(), gpu::alignment_of(from.data, to.data)})
                 ->program,
             from.data, to.data);
  };
  builder.add({node.op, {{input, rows_read}}, result, queue, grows ? factor : 1});
  builder.define(node.outputs[0], result);
}

void add_pool_stage(StageBuilder& builder, const Node& node, const gpu::Pool& pool) {
  const GpuTensor input = builder.tensor_of(node.inputs[0]);
  const gpu::PoolAxis& axis = pool.axes[1];
  const int64_t size = input.layout.shape[kRows];
  const detail::SlidingWindow window{.taps = {axis.taps},
                                     .start = -axis.before,
                                     .stride = axis.stride,
                                     .dilation = axis.dilation,
                                     .size = size,
                                     .padded = {-axis.before, size + axis.after},
                                     .mode = pool.mode};
  builder.add({node.op,
               {{input, [window](Range rows) { return window.sources(window.reach(rows)); }}},
               builder.new_tensor(node.outputs[0]),
               [pool](gpu::Call& call, Reads in, const InlineView& out, Range rows) {
                 queue_pool(call, in[0], out, pool, rows);
               }});
}

std::optional<gpu::Pool> pad_as_pool(const Call& call) {
  const Padding padding = padding_of(call);
  const bool crops =
      std::min(std::ranges::min(padding.before), std::ranges::min(padding.after)) < 0;
  if (padding.before[0] != 0 || padding.after[0] != 0 ||
      (call.gives(2) && call.in[2].data == nullptr) ||
      (crops && padding.mode != PaddingMode::zeros)) {
    return {};
  }
  gpu::Pool pool{.mode = padding.mode,
                 .fill = call.gives(2) ? static_cast<float>(call.reals(2)[0]) : 0};
  for (int i = 0; i < 3; ++i)
    pool.axes[i] = {.before = padding.before[i + 1], .after = padding.after[i + 1]};
  return pool;
}

std::optional<gpu::Pool> pool_of(const Call& call) {
  using enum gpu::Pooling;
  const Node& node = call.node;
  if (node.is("Pad")) return pad_as_pool(call);
  gpu::Pool pool;
  if ((node.is("MaxPool") && node.outputs.size() == 1) || node.is("AveragePool")) {
    pool.pooling = node.is("MaxPool")                          ? max
                   : node.integer("count_include_pad", 0) != 0 ? mean_with_padding
                                                               : mean;
    for (size_t i = 1; const WindowAxis& axis : window_of(call))
      pool.axes[i++] = {axis.kernel, axis.stride, axis.dilation, axis.before, axis.after};
    return pool;
  }
  const std::optional<Reduction> reduction = reduction_of(node);
  if (!reduction || reduction == Reduction::product || call.dtype() != DType::f32) return {};
  pool.pooling = reduction == Reduction::sum    ? sum
                 : reduction == Reduction::mean ? mean
                 : reduction == Reduction::min  ? min
                                                : max;
  for (const int64_t axis : reduced_axes(call)) {
    if (axis == 0) return {};
    pool.axes[axis - 1].taps = call.shape()[axis];
  }
  return pool;
}

// Visits each part of a Concat or a Split with its view of the whole.
template <class Visit>
void for_each_part(const Graph& graph, const GpuTensor& whole, const std::vector<int>& parts,
                   int axis, const Visit& visit) {
  Dims start(4);
  for (const int part : parts) {
    visit(part, sliced(whole, start, Dims(4, 1), graph.shape(part)));
    start[axis] += graph.shape(part)[axis];
  }
}

bool lower_views(const Graph& graph, const Node& node, StageBuilder* builder) {
  const Call call = call_of(graph, node);
  const int value = node.outputs[0];
  const bool joins = node.is("Concat");
  const int axis = joins || node.is("Split") ? checked_axis(node.integer("axis", 0), 4) : 0;
  const bool keeps_shape = only_reshapes(node) && call.shape() == graph.shape(value);
  const bool has_all_parts = std::ranges::count(node.outputs, kAbsent) == 0;
  if (!(joins && axis != kRows) && !(node.is("Split") && has_all_parts) && !node.is("Slice") &&
      !node.is("Transpose") && !keeps_shape)
    return false;
  if (builder == nullptr) return true;
  if (joins) {
    for (const int part : node.inputs) builder->tensor_of(part);
    for_each_part(graph, builder->new_tensor(value), node.inputs, axis,
                  [&](int part, const GpuTensor& place) {
                    builder->add_copy(builder->tensor_of(part), place, "Concat");
                  });
    return true;
  }
  const GpuTensor input = builder->tensor_of(node.inputs[0]);
  if (node.is("Split")) {
    for_each_part(graph, input, node.outputs, axis,
                  [&](int part, const GpuTensor& place) { builder->define(part, place); });
  } else if (node.is("Slice")) {
    const Slicing slicing = slicing_of(call);
    builder->define(value, sliced(input, slicing.start, slicing.step, slicing.size));
  } else {
    builder->define(value, keeps_shape ? input : transposed(input, order_of(call)));
  }
  return true;
}

}  // namespace

bool lower_other(const Graph& graph, const Node& node, StageBuilder* builder) {
  if (is_fused_conv(node)) {
    if (builder != nullptr) add_conv_stage(*builder, node);
    return true;
  }
  if (node.fused || node.custom || node.inputs.empty() || graph.layout(node.inputs[0]).rank() != 4)
    return false;
  const Call call = call_of(graph, node);
  if (node.is("Resize")) {
    const ResizeOptions options = resize_options_of(call);
    if (options.axes != Dims{2, 3} || call.dtype() != DType::f32) return false;
    if (builder != nullptr) add_resize_stage(*builder, node, options);
    return true;
  }
  if (node.is("DepthToSpace") || node.is("SpaceToDepth")) {
    if (builder != nullptr) add_shuffle_stage(*builder, node);
    return true;
  }
  const std::optional<gpu::Pool> pool = pool_of(call);
  if (pool && builder != nullptr) add_pool_stage(*builder, node, *pool);
  return pool || lower_views(graph, node, builder);
}

}  // namespace bandloom::graph
