// Convolutions over one, two or three axes, as 2-D ones.
#include "graph/ops/conv.h"

#include <algorithm>

#include "cpu/conv/conv.h"
#include "graph/ops/broadcast.h"
#include "graph/ops/window.h"

namespace bandloom::graph {
namespace {

Layouts infer_conv(const Call& call) {
  const Dims shape = conv_shape_of(call);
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

// A tensor as (N, C, H, W) slices along a first spatial axis, which it may lack.
struct Slices {
  detail::InlineLayout layout;
  int64_t count;
  int64_t stride;

  explicit Slices(const Layout& tensor) {
    Dims shape = tensor.shape;
    shape.insert(shape.begin() + 2, 5 - tensor.rank(), 1);
    const Layout deep = Layout::contiguous(tensor.dtype, shape);
    layout = permuted(deep, {0, 1, 3, 4});
    count = shape[2];
    stride = deep.byte_strides[2];
  }
  detail::InlineConstView at(const void* data, int64_t index) const {
    return {static_cast<const std::byte*>(data) + index * stride, layout};
  }
};

std::vector<WindowAxis> three_axes_of(const Call& call) {
  std::vector<WindowAxis> window = window_of(call);
  window.insert(window.begin(), 3 - window.size(), WindowAxis{});
  return window;
}

// The output starts as the bias, and each slice of the weight adds to it.
class SlicedConv {
 public:
  explicit SlicedConv(const Call& call)
      : input_(call.in[0].layout),
        weight_(call.in[1].layout),
        output_(call.out[0].layout),
        deep_(three_axes_of(call)[0]),
        has_bias_(call.node.has_input(2)),
        spread_bias_(broadcast_to(has_bias_ ? along_axis(call.in[2], 1, call.rank()).layout
                                            : Layout{DType::f32, {}, {}},
                                  call.out[0].layout.shape),
                     call.out[0].layout, call.max_workers),
        program_({input_.layout, weight_.layout, output_.layout, options_of_slices(call), {}},
                 detail::Machine(call.max_workers)) {
    for (int64_t tap = 0; call.weights != nullptr && call.constants[1] && tap < deep_.kernel;
         ++tap) {
      stores_.push_back(call.weights->get(call.constants[1], concat("slice ", tap), {}, [&] {
        return std::make_shared<detail::WeightStore>(weight_.at(call.in[1].data, tap), false);
      }));
      for (const detail::ConvPart& part : program_.parts) stores_.back()->packing(*part.method, {});
    }
  }

  size_t workspace_size() const {
    return binding_bytes() +
           std::max<size_t>(workspace_of(program_), stores_.empty() ? program_.packing_bytes : 0);
  }

  void run(const Operands& operands) const {
    spread_bias_.run(has_bias_ ? operands.in[2] : &kZero, operands.out[0], operands.executor);
    const bool transposed = program_.problem.settings.transposed;
    const std::span<std::byte> rest = operands.workspace.subspan(binding_bytes());
    for (int64_t tap = 0; tap < deep_.kernel; ++tap) {
      const auto weight = stores_.empty() ? detail::ConvWeight(weight_.at(operands.in[1], tap))
                                          : detail::ConvWeight(*stores_[tap]);
      const detail::ConvOperands* const bound =
          bind_conv(program_, weight, {}, operands.workspace.data(), rest.data());
      for (int64_t near = 0; near < (transposed ? input_ : output_).count; ++near) {
        const int64_t far = near * deep_.stride + tap * deep_.dilation - deep_.before;
        if (far < 0 || far >= (transposed ? output_ : input_).count) continue;
        const detail::InlineView sums{
            static_cast<std::byte*>(operands.out[0]) + (transposed ? far : near) * output_.stride,
            output_.layout};
        run_bound_conv(
            program_, bound,
            {input_.at(operands.in[0], transposed ? near : far), sums, detail::Residual(sums),
             whole_box(input_.layout.shape), whole_box(output_.layout.shape)},
            rest, operands.executor);
      }
    }
  }

 private:
  int64_t binding_bytes() const {
    return stores_.empty() ? program_.binding_bytes_with_weights : program_.binding_bytes;
  }

  Slices input_;
  Slices weight_;
  Slices output_;
  WindowAxis deep_;
  bool has_bias_;
  detail::CopyPlan spread_bias_;
  detail::ConvProgram program_;
  /// For each slice of a constant weight.
  std::vector<std::shared_ptr<const detail::WeightStore>> stores_;
};

Binding bind_sliced_conv(const Call& call) {
  const auto conv = std::make_shared<const SlicedConv>(call);
  return {conv->workspace_size(), [conv](const Operands& operands) { conv->run(operands); }};
}

}  // namespace

Dims conv_shape_of(const Call& call) {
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
  return shape;
}

ConvOptions options_of_slices(const Call& call) {
  const std::vector<WindowAxis> window = three_axes_of(call);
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
  return options;
}

std::span<const Operator> conv_operators() {
  static constexpr std::array kOperators{
      bound_operator("Conv", 2, 3, infer_conv, bind_sliced_conv),
      bound_operator("ConvTranspose", 2, 3, infer_conv, bind_sliced_conv)};
  return kOperators;
}

}  // namespace bandloom::graph
