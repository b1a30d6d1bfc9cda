// ConvInteger over one or two axes, with exact sums.
#include "core/element.h"
#include "core/scratch.h"
#include "graph/ops/conv.h"

namespace bandloom::graph {
namespace {

Layouts infer_integer_conv(const Call& call) {
  const Dims shape = conv_shape_of(call);
  if (call.rank() > 4) fail("it has ", call.rank() - 2, " spatial axes; the limit is 2");
  for (const size_t i : {0, 1}) {
    if (!detail::is_byte(call.dtype(i)))
      fail<TypeError>("it takes uint8 or int8, not ", call.dtype(i));
    if (!call.node.has_input(i + 2)) continue;
    const int64_t count = call.in[i + 2].layout.element_count();
    if (call.dtype(i + 2) != call.dtype(i) || (count != 1 && (i == 0 || count != shape[1]))) {
      fail("a zero point of ", call.dtype(i + 2), ' ', call.shape(i + 2), " does not suit ",
           call.dtype(i), ' ', call.shape(i));
    }
  }
  return {{DType::i32, shape, {}}};
}

Layout with_two_sides(const Layout& layout) {
  Dims shape = layout.shape;
  shape.insert(shape.begin() + 2, 4 - shape.size(), 1);
  return Layout::contiguous(layout.dtype, shape);
}

// The kernels take signed weights, and unsigned levels are the same 128 higher.
PackedConv signed_weight(const ConstView& weight) {
  std::vector<double> levels = reals_of(weight);
  for (double& level : levels) level -= weight.layout.dtype == DType::u8 ? 128 : 0;
  return PackedConv(make_constant(DType::i8, weight.layout.shape, levels)->view());
}

// The zero points usually come from the input, so each run makes its own plan.
Binding bind_integer_conv(const Call& call) {
  const Layout weight = with_two_sides(call.in[1].layout);
  std::shared_ptr<const PackedConv> packed;
  if (call.weights != nullptr && call.constants[1]) {
    packed = call.weights->get(call.constants[1], "integers", {}, [&] {
      return std::make_shared<PackedConv>(signed_weight({call.in[1].data, weight}));
    });
  }
  ConvOptions settings = options_of_slices(call);
  settings.max_workers = call.max_workers;
  return {0, [=](const Operands& operands) {
            const auto zero_points = [&](size_t input) {
              const Dims points = call.node.has_input(input)
                                      ? integers_of({operands.in[input], call.in[input].layout})
                                      : Dims{0};
              return std::vector<int32_t>(points.begin(), points.end());
            };
            ConvOptions options = settings;
            options.epilogue.quant.a_zero_point = zero_points(2)[0];
            options.epilogue.quant.b_zero_point = zero_points(3);
            for (int32_t& point : options.epilogue.quant.b_zero_point) {
              point -= weight.dtype == DType::u8 ? 128 : 0;
            }
            const ConstView in{operands.in[0], with_two_sides(call.in[0].layout)};
            const View out{operands.out[0], with_two_sides(call.out[0].layout)};
            const ConvPlan plan(in.layout,
                                packed ? *packed : signed_weight({operands.in[1], weight}),
                                out.layout, options);
            plan.run(in, out, detail::Scratch(plan.workspace_size()).span(), operands.executor);
          }};
}

}  // namespace

std::span<const Operator> integer_conv_operators() {
  static constexpr std::array kOperators{
      bound_operator("ConvInteger", 2, 4, infer_integer_conv, bind_integer_conv)};
  return kOperators;
}

}  // namespace bandloom::graph
