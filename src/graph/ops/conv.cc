// Convolutions over one, two or three axes, as 2-D ones.
#include "bandloom/conv.h"

#include <algorithm>

#include "core/scratch.h"
#include "graph/ops/broadcast.h"
#include "graph/ops/window.h"

namespace bandloom::graph {
namespace {

Layouts infer_conv(const Call& call) {
  Dims shape = output_shape(call, 0);
  if (call.rank() > 5) fail("it has ", call.rank() - 2, " spatial axes; the limit is 3");
  const Dims& weight = call.shape(1);
  const int64_t groups = call.node.integer("group", 1);
  if (groups < 1 || groups > weight[0] || weight[0] % groups != 0) {
    fail("group is ", groups, ", but its weight has shape ", weight);
  }
  const bool transposed = call.node.op == "ConvTranspose";
  const int64_t needed = transposed ? weight[0] : weight[1] * groups;
  if (call.shape()[1] != needed) {
    fail("its input has ", call.shape()[1], " channels, but its weight needs ", needed);
  }
  shape[1] = transposed ? weight[1] * groups : weight[0];
  if (call.node.has_input(2) && call.shape(2) != Dims{shape[1]}) {
    fail("its bias has shape ", call.shape(2), " for ", shape[1], " channels");
  }
  for (size_t i = 0; i < call.in.size(); ++i) {
    if (call.node.has_input(i) && call.dtype(i) != DType::f32) {
      fail<TypeError>("it takes float32, float16 or bfloat16, not ", call.dtype(i));
    }
  }
  return {{DType::f32, shape, {}}};
}

// Slice `depth` of a tensor, as if it had three spatial axes.
template <class AnyView>
AnyView slice_at(AnyView view, int64_t depth) {
  Layout& layout = view.layout;
  layout.shape.insert(layout.shape.begin() + 2, 5 - layout.rank(), 1);
  layout = Layout::contiguous(layout.dtype, layout.shape);
  const Dims& sizes = layout.shape;
  view =
      view.slice({{0, sizes[0]}, {0, sizes[1]}, {depth, depth + 1}, {0, sizes[3]}, {0, sizes[4]}});
  view.layout = permuted(view.layout, {0, 1, 3, 4});
  return view;
}

void evaluate_conv(const Call& call) {
  std::vector<WindowAxis> window = window_of(call);
  window.insert(window.begin(), 3 - window.size(), WindowAxis{});
  ConvOptions options{.groups = call.node.integer("group", 1),
                      .transposed = call.node.op == "ConvTranspose"};
  for (const int i : {0, 1}) {
    const WindowAxis& axis = window[i + 1];
    options.stride[i] = axis.stride;
    options.dilation[i] = axis.dilation;
    options.padding_before[i] = axis.before;
    options.padding_after[i] = std::max<int64_t>(axis.after, 0);
    options.output_padding[i] = std::max<int64_t>(-axis.after, 0);
  }
  const View& out = call.out[0];
  const ConstView bias = call.node.has_input(2) ? along_axis(call.in[2], 1, call.rank())
                                                : ConstView{&kZero, {DType::f32, {}, {}}};
  copy_view({bias.data, broadcast_to(bias.layout, out.layout.shape)}, out, *call.executor);

  const WindowAxis& deep = window[0];
  const int64_t inputs = call.rank() == 5 ? call.shape()[2] : 1;
  for (int64_t tap = 0; tap < deep.kernel; ++tap) {
    const ConvPlan plan(slice_at(call.in[0], 0).layout, slice_at(call.in[1], tap),
                        slice_at(out, 0).layout, options);
    const detail::Scratch scratch(plan.workspace_size());
    for (int64_t near = 0; near < (options.transposed ? inputs : deep.output); ++near) {
      const int64_t far = near * deep.stride + tap * deep.dilation - deep.before;
      if (far < 0 || far >= (options.transposed ? deep.output : inputs)) continue;
      const View sums = slice_at(out, options.transposed ? far : near);
      plan.run(slice_at(call.in[0], options.transposed ? near : far), sums, scratch.span(),
               *call.executor, sums);
    }
  }
}

}  // namespace

std::span<const Operator> conv_operators() {
  static constexpr std::array kOperators{
      Operator{"Conv", 2, 3, infer_conv, evaluate_conv},
      Operator{"ConvTranspose", 2, 3, infer_conv, evaluate_conv}};
  return kOperators;
}

}  // namespace bandloom::graph
