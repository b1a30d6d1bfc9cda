// QuantizeLinear and DequantizeLinear, per tensor, per axis or per block.
#include "graph/ops/quantization.h"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "core/element.h"
#include "graph/ops/broadcast.h"
#include "graph/ops/operator.h"

namespace bandloom::graph {
namespace {

bool is_per_tensor(const Call& call) {
  return call.in[1].layout.element_count() == 1;
}

int axis_of(const Call& call) {
  return checked_axis(call.node.integer("axis", 1), call.rank());
}

void check_scale(const Call& call) {
  if (call.node.has_input(2) && call.shape(2) != call.shape(1) &&
      !(is_per_tensor(call) && call.in[2].layout.element_count() == 1)) {
    fail("its scale has shape ", call.shape(1), ", but its zero point has ", call.shape(2));
  }
  if (is_per_tensor(call)) return;
  const int axis = axis_of(call);
  const int64_t block = call.node.integer("block_size", 0);
  Dims wanted{call.shape()[axis]};
  if (block > 0) {
    wanted = call.shape();
    wanted[axis] = detail::ceil_div(wanted[axis], std::min(block, kMaxElements));
  }
  if (call.shape(1) != wanted) fail("its scale has shape ", call.shape(1), ", not ", wanted);
}

// The scale or the zero point, in a form that broadcasts to the input.
ConstantPtr spread(const Call& call, size_t input) {
  if (!call.node.has_input(input)) return copy_of(scalar_view(kZero));
  if (is_per_tensor(call)) return copy_of({call.in[input].data, {call.dtype(input), {}, {}}});
  const int axis = axis_of(call);
  const int64_t block = call.node.integer("block_size", 0);
  if (block <= 0) return copy_of(along_axis(call.in[input], axis, call.rank()));
  Dims blocks(call.shape()[axis]);
  for (int64_t i = 0; i < std::ssize(blocks); ++i) blocks[i] = i / block;
  const Node gather{"Gather", {0, 0}, {}, {{"axis", int64_t{axis}}}};
  auto all = std::make_shared<Constant>(Layout::contiguous(call.dtype(input), call.shape()));
  find_operator(gather)->evaluate(
      {gather, {call.in[input], make_constant(blocks)->view()}, {all->view()}});
  return all;
}

Layouts infer_quantize(const Call& call) {
  check_scale(call);
  const int64_t code = call.node.integer("output_dtype", 0);
  const DType dtype = call.node.has_input(2) ? call.dtype(2)
                      : code != 0            ? dtype_from_onnx(code)
                                             : DType::u8;
  if (!detail::is_integer(dtype) || size_of(dtype) > 2 || dtype == DType::boolean) {
    fail<TypeError>("it cannot quantise to ", dtype);
  }
  return {{dtype, call.shape(), {}}};
}

void evaluate_quantize(const Call& call) {
  const DType dtype = call.out[0].layout.dtype;
  const double levels = size_of(dtype) == 1 ? 0x1p8 : 0x1p16;
  const double least = dtype == DType::i8 || dtype == DType::i16 ? -levels / 2 : 0;
  map_elements<double>({call.in[0], spread(call, 1)->view(), spread(call, 2)->view()}, call.out[0],
                       [&](double x, double scale, double zero_point) {
                         const double steps = std::nearbyint(static_cast<float>(x / scale));
                         if (std::isnan(steps)) return zero_point;
                         return std::clamp(steps + zero_point, least, least + levels - 1);
                       });
}

Layouts infer_dequantize(const Call& call) {
  check_scale(call);
  if (!detail::is_integer(call.dtype()) ||
      (call.node.has_input(2) && call.dtype(2) != call.dtype())) {
    fail<TypeError>("its input and its zero point must have one integer type");
  }
  return {{DType::f32, call.shape(), {}}};
}

void evaluate_dequantize(const Call& call) {
  map_elements<double>(
      {call.in[0], spread(call, 1)->view(), spread(call, 2)->view()}, call.out[0],
      [](double level, double scale, double zero_point) { return (level - zero_point) * scale; });
}

}  // namespace

std::optional<Grid> grid_of(const Graph& graph, const Node& node) {
  const bool quantizes = node.is("QuantizeLinear");
  if (!quantizes && !node.is("DequantizeLinear")) return std::nullopt;
  const DType in = graph.layout(node.inputs[0]).dtype;
  const DType out = graph.layout(node.outputs[0]).dtype;
  const Constant* const scale = graph.constant(node, 1);
  const Constant* const zero_point = graph.constant(node, 2);
  if (!detail::is_byte(quantizes ? out : in) || (quantizes ? in : out) != DType::f32 ||
      scale == nullptr || scale->count() != 1 || (node.has_input(2) && zero_point == nullptr)) {
    return std::nullopt;
  }
  Grid grid{floats_of(scale->view())[0]};
  if (zero_point != nullptr)
    grid.zero_point = static_cast<int32_t>(reals_of(zero_point->view())[0]);
  return std::isnormal(grid.scale) && grid.scale > 0 ? std::optional(grid) : std::nullopt;
}

std::span<const Operator> quantization_operators() {
  static constexpr std::array kOperators{
      Operator{"QuantizeLinear", 2, 3, infer_quantize, evaluate_quantize},
      Operator{"DequantizeLinear", 2, 3, infer_dequantize, evaluate_dequantize}};
  return kOperators;
}

}  // namespace bandloom::graph
