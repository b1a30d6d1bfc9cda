// Concat, Split, Slice, Gather, Pad, casts and quantisation: all copy channels, at an offset.
#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "core/element.h"
#include "graph/fused.h"
#include "graph/ops/copies.h"
#include "graph/stream/builder.h"

namespace bandloom::graph {
namespace {

class CopyLayer final : public Layer {
 public:
  CopyLayer(Isa isa, Copy copy, Dims input_strides)
      : copy_(std::move(copy)),
        convert_(isa, copy_.conversion),
        strides_(std::move(input_strides)) {
    plane = copy_.plane;
    plane.margin.reset();
    label = copy_.label;
    cycles = 2 + 0.15 * static_cast<double>(plane.channels);
  }

  Range reach(size_t /*input*/, int axis, Range outputs) const override {
    return {outputs.begin + copy_.offset[axis], outputs.end + copy_.offset[axis]};
  }

  void run(const Step& step) const override {
    const int64_t from_size = size_of(copy_.conversion.from);
    const int64_t x = step.columns.begin;
    for (int64_t y = step.rows.begin; y < step.rows.end; ++y) {
      const detail::Matrix to{step.out(y, x), plane.pixel_bytes, size_of(plane.dtype)};
      if (copy_.clears) std::memset(to.data, 0, step.columns.size() * plane.pixel_bytes);
      for (const CopyPiece& piece : copy_.pieces) {
        const std::byte* const row =
            step.in(piece.input, y + copy_.offset[kDown], x + copy_.offset[kAcross]);
        convert_(
            {row + piece.from * from_size, strides_[piece.input], piece.repeats ? 0 : from_size},
            to.from(0, piece.to), step.columns.size(), piece.count);
      }
    }
  }

 private:
  Copy copy_;
  detail::Converter convert_;
  Dims strides_;
};

bool is_streamed_cast(DType from, DType to) {
  return (from == DType::f32 && detail::is_narrow_float(to)) ||
         (to == DType::f32 && (detail::is_narrow_float(from) || from == DType::u8));
}

// Empty unless the node picks channels by constant indices, which are in range.
std::vector<CopyPiece> gathered_pieces(const Call& call) {
  if (call.in[1].data == nullptr || call.rank(1) != 1 ||
      checked_axis(call.node.integer("axis", 0), 4) != 1) {
    return {};
  }
  std::vector<CopyPiece> pieces;
  for (int64_t to = 0; int64_t from : call.integers(1)) {
    if (from < 0) from += call.shape()[1];
    if (from < 0 || from >= call.shape()[1]) return {};
    if (pieces.empty() || pieces.back().from != from) pieces.push_back({0, from, to, 0, true});
    ++pieces.back().count;
    ++to;
  }
  return pieces;
}

bool accepts_copy(const Graph& graph, const Node& node) {
  const Call call = call_of(graph, node);
  const Layout& out = graph.layout(node.outputs[0]);
  if (node.is("Cast")) return is_streamed_cast(call.dtype(), out.dtype);
  if (grid_of(graph, node)) return true;
  if (out.dtype != DType::f32 || out.shape[0] != call.shape()[0]) return false;
  if (node.is("Concat") || node.is("Split")) {
    const auto is_whole = [&](int value) { return is_picture(graph.layout(value)); };
    return checked_axis(node.integer("axis", 0), 4) == 1 &&
           std::ranges::all_of(node.outputs, is_whole) &&
           (node.is("Split") || std::ranges::all_of(node.inputs, is_whole));
  }
  if (node.is("Gather")) return !gathered_pieces(call).empty();
  if (node.is("Slice")) return slicing_of(call).step == Dims(4, 1);
  if (!node.is("Pad") || (call.gives(2) && graph.constant(node, 2) == nullptr)) return false;
  const Padding padding = padding_of(call);
  const int64_t least = std::min(std::ranges::min(padding.before), std::ranges::min(padding.after));
  return padding.mode != PaddingMode::circular &&
         (least >= 0 || padding.mode == PaddingMode::zeros) && padding.before[0] == 0 &&
         padding.before[1] == 0 && padding.after[1] == 0;
}

void lower_split(Builder& builder, const Node& node) {
  const int input = builder.layer_of(node.inputs[0]);
  int64_t first = 0;
  for (const int value : node.outputs) {
    const Plane plane = builder.plane_for(value);
    const CopyPiece piece{.from = first, .count = plane.channels};
    builder.define(value, add_copy(builder, {node.op, plane, {piece}, {}}, {input}));
    first += plane.channels;
  }
}

void lower_copy(Builder& builder, const Node& node) {
  if (node.is("Split")) return lower_split(builder, node);
  const Call call = call_of(builder.graph, node);
  const Plane plane = builder.plane_for(node.outputs[0]);
  Copy copy{node.op, plane, {{.count = plane.channels}}, {call.dtype(), plane.dtype}};
  std::vector<int> inputs{builder.layer_of(node.inputs[0])};
  const std::optional<Grid> grid = grid_of(builder.graph, node);
  if (grid) {
    copy.conversion.zero_point = grid->zero_point;
    copy.conversion.scale = grid->scale;
  } else if (node.is("Concat")) {
    copy.pieces[0].count = call.shape()[1];
    for (size_t i = 1; i < node.inputs.size(); ++i) {
      inputs.push_back(builder.layer_of(node.inputs[i]));
      copy.pieces.push_back(
          {i, 0, copy.pieces.back().to + copy.pieces.back().count, call.shape(i)[1]});
    }
  } else if (node.is("Gather")) {
    copy.pieces = gathered_pieces(call);
  } else if (node.is("Slice")) {
    const Dims start = slicing_of(call).start;
    copy.pieces[0].from = start[1];
    copy.offset = {start[2], start[3]};
  } else if (node.is("Pad")) {
    const Padding padding = padding_of(call);
    const float fill =
        call.gives(2) && padding.mode == PaddingMode::zeros ? floats_of(call.in[2])[0] : 0;
    inputs[0] = builder.with_margin(inputs[0], {padding.mode, std::bit_cast<uint32_t>(fill)});
    copy.offset = {-padding.before[2], -padding.before[3]};
  }
  const int copied = add_copy(builder, std::move(copy), std::move(inputs));
  builder.define(node.outputs[0],
                 node.is("DequantizeLinear") ? add_scaling(builder, copied, grid->scale) : copied);
}

}  // namespace

int add_copy(Builder& builder, Copy copy, std::vector<int> inputs) {
  Dims strides;
  for (const int input : inputs) strides.push_back(builder.plane(input).pixel_bytes);
  return builder.add(std::make_shared<CopyLayer>(builder.target.isa, std::move(copy), strides),
                     std::move(inputs));
}

const Lowering kCopyLowering{
    accepts_copy, lower_copy,
    [](const Graph&, const Node& node, size_t input) { return input > 0 && !node.is("Concat"); }};

}  // namespace bandloom::graph
