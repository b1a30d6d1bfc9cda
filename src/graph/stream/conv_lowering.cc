// From a fused convolution to a plain one, which may have a copy before it and a shuffle after it.
#include <algorithm>
#include <utility>

#include "core/arithmetic.h"
#include "core/element.h"
#include "core/memory_limit.h"
#include "cpu/matmul/kernels.h"
#include "graph/fused.h"
#include "graph/stream/builder.h"
#include "graph/stream/conv_layer.h"

namespace bandloom::graph {
namespace {

using detail::ceil_div;

// A transposed convolution is a plain one with a column for each member of a block of its strides.
// Shuffled columns are in the order `dcr`, which is the faster to copy.
class PlainConv {
 public:
  PlainConv(const Builder& builder, const Node& node)
      : fused_(*node.fused),
        weight_(builder.graph.values[fused_.weight]),
        isa_(builder.target.isa),
        in_(builder.graph.layout(node.inputs[0])) {
    for (const int axis : {kDown, kAcross}) {
      const WindowAxis& given = fused_.window[axis];
      detail::SlidingWindow& window = windows_[axis];
      window = {.taps = {given.kernel},
                .start = -given.before,
                .stride = given.stride,
                .dilation = given.kernel == 1 ? 1 : given.dilation,
                .padded = {}};
      size[axis] = given.output;
      factors[axis] = fused_.transposed ? given.stride : fused_.shuffle.factor;
      if (!fused_.transposed) continue;
      const int64_t taps = ceil_div(given.kernel, given.stride);
      window = {.taps = {taps}, .start = given.before / given.stride - taps + 1, .padded = {}};
      offset[axis] = given.before % given.stride;
      size[axis] = ceil_div(given.output + offset[axis], given.stride);
    }
    const int64_t block = factors[0] * factors[1];
    columns = fused_.channels * (fused_.transposed ? block : 1);
    const int64_t channels = columns / block;
    const bool is_crd = !fused_.transposed && fused_.shuffle.order == ShuffleOrder::crd;
    for (int64_t i = 0; i < columns; ++i) {
      channels_.push_back(is_crd ? i % channels * block + i / channels : i % fused_.channels);
    }
  }

  HeightWidth size{};
  HeightWidth factors{};
  HeightWidth offset{};
  int64_t columns = 0;

  detail::WindowProduct problem(DType weight_type, DType in, DType out,
                                const Epilogue& epilogue) const {
    return {
        .y = windows_[kDown],
        .x = windows_[kAcross],
        .positions = size,
        .dtype = in,
        .out = out,
        .groups = fused_.groups,
        .depth = in_.shape[1] / fused_.groups,
        .columns = columns / fused_.groups,
        .weight_type = weight_type,
        .epilogue = {epilogue, in},
        .key = {isa_, false, fused_.groups, windows_[kDown].taps, windows_[kAcross].taps, {}, {}},
        .channels = channels_,
        .has_gapless_pixels = Plane::of(isa_, in_).is_gapless()};
  }

  // Winograd's method in f32 multiplies less than the direct one does in bf16.
  DType weight_type(Precision precision) const {
    if (fused_.in_grid) return DType::i8;
    if (precision != Precision::bf16 || !detail::has_bf16_pairs(isa_)) return DType::f32;
    const auto cycles_in = [&](DType dtype) {
      return detail::choose_method(problem(dtype, dtype, DType::f32, {}), true, {}).cycles;
    };
    return cycles_in(DType::bf16) < cycles_in(DType::f32) ? DType::bf16 : DType::f32;
  }

  // Only the packing is kept; the model has the weight that others can be made from.
  std::shared_ptr<const Buffer> packed(WeightCache& cache, const detail::ConvMethod& method) const {
    const DType dtype = method.product().weight_type;
    const std::string form = concat("conv", dtype, fused_.transposed, factors[0], 'x', factors[1],
                                    static_cast<int>(fused_.shuffle.order), ' ', fused_.groups,
                                    name_of(isa_), method.product().key.layout);
    return cache.get(weight_.constant, form, fused_.gain, [&] {
      return std::make_shared<Buffer>(packed_weight(method, arranged(dtype)->view()));
    });
  }

  Epilogue epilogue(DType in) const {
    Epilogue epilogue{fused_.bias, fused_.activation};
    Quantization& quant = epilogue.quant;
    if (fused_.out_grid) {
      quant.out_scale = fused_.out_grid->scale;
      quant.out_zero_point = fused_.out_grid->zero_point;
    }
    if (!detail::is_byte(in)) return epilogue;
    quant.a_scale = fused_.in_grid->scale;
    quant.a_zero_point = fused_.in_grid->zero_point;
    quant.b_scale = floats_of(weight_.quantized->scale->view());
    quant.b_scale.resize(fused_.channels, float{quant.b_scale[0]});
    for (size_t i = 0; i < fused_.gain.size(); ++i) quant.b_scale[i] *= fused_.gain[i];
    return epilogue;
  }

 private:
  ConstantPtr arranged(DType dtype) const {
    const bool is_levels = dtype == DType::i8;
    const Constant& source = is_levels ? *weight_.quantized->levels : *weight_.constant;
    const std::vector<double> values = reals_of(source.view());
    const Dims& from = source.layout.shape;
    const Dims to{columns, in_.shape[1] / fused_.groups, windows_[0].taps.count,
                  windows_[1].taps.count};
    const double zero_point = source.layout.dtype == DType::u8 ? 128 : 0;
    check_fits_in_memory(8.0 * static_cast<double>(checked_layout(dtype, to).element_count()),
                         "a weight");
    std::vector<double> result;
    result.reserve(product(to, 0, 4));
    for (int64_t column = 0; column < columns; ++column) {
      const int64_t channel = channels_[column];
      const int64_t member = column / fused_.channels;
      const double gain = is_levels || fused_.gain.empty() ? 1 : fused_.gain[channel];
      for (int64_t input = 0; input < to[1]; ++input) {
        const int64_t kernel =
            fused_.transposed ? input * from[1] + channel : channel * from[1] + input;
        for (int64_t tap = 0; tap < to[2] * to[3]; ++tap) {
          int64_t y = tap / to[3];
          int64_t x = tap % to[3];
          if (fused_.transposed) {
            y = (to[2] - 1 - y) * factors[0] + member / factors[1];
            x = (to[3] - 1 - x) * factors[1] + member % factors[1];
          }
          const bool exists = y < from[2] && x < from[3];
          result.push_back(
              exists ? (values[(kernel * from[2] + y) * from[3] + x] - zero_point) * gain : 0);
        }
      }
    }
    return make_constant(dtype, to, result);
  }

  const Fused& fused_;
  const Value& weight_;
  Isa isa_;
  const Layout& in_;
  std::array<detail::SlidingWindow, 2> windows_;
  std::vector<int64_t> channels_;  ///< of the weight, for each column
};

// Makes the sums count in output levels, so that the kernel can round and store them itself.
void count_in_levels(Epilogue& epilogue, DType out) {
  const ActivationKind kind = epilogue.activation.kind;
  if (kind > ActivationKind::clamp || epilogue.quant.b_scale.empty()) return;
  const float step = std::exchange(epilogue.quant.out_scale, 1);
  for (float& scale : epilogue.quant.b_scale) scale /= step;
  for (float& bias : epilogue.bias) bias /= step;
  // Saturation does the same.
  if (kind == ActivationKind::relu && out == DType::u8 && epilogue.quant.out_zero_point == 0)
    epilogue.activation = {};
  epilogue.activation.min /= step;
  epilogue.activation.max /= step;
}

// bf16 if every reader would round it so anyway.
DType output_type(const Builder& builder, int value) {
  const DType dtype = builder.graph.layout(value).dtype;
  const auto narrows = [&](const Node* user) {
    return is_fused_conv(*user) && !(user->has_input(1) && user->inputs[1] == value) &&
           PlainConv(builder, *user).weight_type(builder.target.precision) == DType::bf16;
  };
  return dtype == DType::f32 && !builder.is_stored(value) &&
                 std::ranges::all_of(builder.uses.users(value), narrows)
             ? DType::bf16
             : dtype;
}

// The input itself if the method can read it in place, or else a copy in the method's format.
int in_format(Builder& builder, int input, const detail::RowFormat& format, int64_t groups) {
  const Plane& given = builder.plane(input);
  const int64_t depth = given.channels / groups;
  const DType dtype = format.conversion.to;
  const Plane exact{given.size, groups * format.group_elements, dtype,
                    groups * format.group_elements * size_of(dtype)};
  // Elements after a pixel's channels are not multiplied in f32, and by zero as integers.
  const bool ignores_rest = format.group_elements == depth || (groups == 1 && dtype != DType::bf16);
  const bool takes_stride =
      given.pixel_bytes == exact.pixel_bytes || (!format.joins_taps && !format.overreads);
  if (given.dtype == dtype && ignores_rest && takes_stride) return input;

  Copy copy{"convert", exact, {{.count = given.channels}}, format.conversion};
  if (format.group_elements != depth) {
    copy.clears = true;
    copy.pieces.clear();
    for (int64_t i = 0; i < groups; ++i) {
      copy.pieces.push_back({0, i * depth, i * format.group_elements, depth});
    }
  }
  return add_copy(builder, std::move(copy), {input});
}

void lower_conv(Builder& builder, const Node& node) {
  const Fused& fused = *node.fused;
  const Isa isa = builder.target.isa;
  const int result = node.outputs[0];
  const PlainConv plain(builder, node);
  std::vector<int> inputs{builder.layer_of(node.inputs[0])};
  if (node.has_input(1)) inputs.push_back(builder.layer_of(node.inputs[1]));

  const DType in = builder.plane(inputs[0]).dtype;
  const DType out = output_type(builder, result);
  const DType weight_type = plain.weight_type(builder.target.precision);
  const auto pack = [&](const detail::ConvMethod& method) {
    return plain.packed(builder.target.weights, method);
  };
  Epilogue epilogue = plain.epilogue(in);
  if (!node.has_input(1)) count_in_levels(epilogue, out);
  // With the phases 0, 2, 2, 0 from the last layer back, a region's edge is always at a tile's edge
  // or one pixel inside it, so that each layer widens the region by one pixel and not by a tile.
  const int64_t phase = (builder.halos[result] + 1) / 2 % 2 * 2;
  auto layer =
      std::make_shared<ConvLayer>(plain.problem(weight_type, in, out, epilogue), pack, epilogue,
                                  Plane::of(isa, plain.size, plain.columns, out), phase);
  const Dims& shape = builder.graph.shape(fused.weight);
  layer->label = concat(fused.label, ", ", shape[2], 'x', shape[3], ": ", layer->label);

  const detail::RowFormat& format = layer->format();
  const uint32_t fill = fused.padding_mode == PaddingMode::zeros
                            ? std::to_integer<uint32_t>(format.padding) * 0x01010101U
                            : 0;
  inputs[0] = builder.with_margin_for(*layer, in_format(builder, inputs[0], format, fused.groups),
                                      {fused.padding_mode, fill});
  int made = builder.add(std::move(layer), inputs);
  if (plain.factors != HeightWidth{1, 1}) {
    const Dims& sizes = builder.graph.shape(result);
    made = add_shuffle(builder, made, Plane::of(isa, {sizes[2], sizes[3]}, sizes[1], out),
                       plain.factors, ShuffleOrder::dcr, plain.offset);
  }
  builder.define(result, made);
}

}  // namespace

const Lowering kConvLowering{[](const Graph&, const Node& node) { return is_fused_conv(node); },
                             lower_conv, [](const Graph&, const Node&, size_t) { return false; }};

}  // namespace bandloom::graph
