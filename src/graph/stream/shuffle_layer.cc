// DepthToSpace and SpaceToDepth, a row at a time.
#include <algorithm>

#include "core/arithmetic.h"
#include "graph/ops/copies.h"
#include "graph/stream/builder.h"

namespace bandloom::graph {
namespace {

using detail::ceil_div;

constexpr int64_t kPieceBytes = 8 << 10;

// Where the members of a block lie in the deeper pixel, in elements.
struct Block {
  HeightWidth factors;
  int64_t per_member;
  int64_t per_channel;

  Block(HeightWidth sides, ShuffleOrder order, int64_t channels)
      : factors(sides),
        per_member(order == ShuffleOrder::dcr ? channels : 1),
        per_channel(order == ShuffleOrder::dcr ? 1 : sides[0] * sides[1]) {}

  int64_t first_of(int64_t row, int64_t column) const {
    return (row * factors[kAcross] + column) * per_member;
  }
};

class ToSpace final : public Layer {
 public:
  ToSpace(Isa isa, const Plane& input, const Plane& output, const Block& block, HeightWidth offset)
      : move_(detail::move_kernel(isa, size_of(input.dtype))),
        block_(block),
        offset_(offset),
        in_stride_(input.pixel_bytes) {
    plane = output;
    label = "shuffle";
    cycles = 0.3 * static_cast<double>(plane.channels * (block.per_channel == 1 ? 1 : 3));
    step_rows = block.factors[kDown];
    row_phase = offset[kDown] % step_rows;
  }

  Range reach(size_t /*input*/, int axis, Range outputs) const override {
    return {(outputs.begin + offset_[axis]) / block_.factors[axis],
            ceil_div(outputs.end + offset_[axis], block_.factors[axis])};
  }

  void run(const Step& step) const override {
    const int64_t factor = block_.factors[kAcross];
    const Range all{step.columns.begin + offset_[kAcross], step.columns.end + offset_[kAcross]};
    // The members of a block's row are then one run in both pixels.
    const bool joins = plane.is_gapless() && (block_.per_channel == 1 || plane.channels == 1);
    Range joined{detail::round_up(all.begin, factor), all.end / factor * factor};
    if (!joins || joined.size() <= 0) joined = {all.end, all.end};
    // Every row reads the same lines of the input, so they take turns on a piece that fits L1.
    const int64_t piece = factor * ceil_div(kPieceBytes, in_stride_);
    for (int64_t x = joined.begin; x < joined.end; x += piece) {
      for (int64_t y = step.rows.begin; y < step.rows.end; ++y) {
        copy(step, y, {x, std::min(x + piece, joined.end)}, factor);
      }
    }
    for (int64_t y = step.rows.begin; y < step.rows.end; ++y) {
      copy(step, y, {all.begin, joined.begin}, 1);
      copy(step, y, {joined.end, all.end}, 1);
    }
  }

 private:
  // `columns` count from before the offset.
  void copy(const Step& step, int64_t y, Range columns, int64_t members) const {
    const auto [down, across] = block_.factors;
    const int64_t size = size_of(plane.dtype);
    const int64_t row = y + offset_[kDown];
    for (int64_t x = columns.begin; x < std::min(columns.end, columns.begin + across);
         x += members) {
      move_({step.in(0, row / down, x / across) + size * block_.first_of(row % down, x % across),
             in_stride_, members > 1 ? size : size * block_.per_channel},
            {step.out(y, x - offset_[kAcross]), across * plane.pixel_bytes, size},
            ceil_div(columns.end - x, across), members * plane.channels);
    }
  }

  detail::MoveKernel move_;
  Block block_;
  HeightWidth offset_;
  int64_t in_stride_;
};

class ToDepth final : public Layer {
 public:
  ToDepth(Isa isa, const Plane& input, const Plane& output, const Block& block)
      : move_(detail::move_kernel(isa, size_of(input.dtype))), block_(block), input_(input) {
    plane = output;
    label = "SpaceToDepth";
    cycles = static_cast<double>(plane.channels);
  }

  Range reach(size_t /*input*/, int axis, Range outputs) const override {
    return {outputs.begin * block_.factors[axis], outputs.end * block_.factors[axis]};
  }

  void run(const Step& step) const override {
    const int64_t side = block_.factors[0];
    const int64_t size = size_of(plane.dtype);
    const int64_t x = step.columns.begin;
    for (int64_t y = step.rows.begin; y < step.rows.end; ++y) {
      for (int64_t i = 0; i < side * side; ++i) {
        move_(
            {step.in(0, y * side + i / side, x * side + i % side), side * input_.pixel_bytes, size},
            {step.out(y, x) + size * block_.first_of(i / side, i % side), plane.pixel_bytes,
             size * block_.per_channel},
            step.columns.size(), input_.channels);
      }
    }
  }

 private:
  detail::MoveKernel move_;
  Block block_;
  Plane input_;
};

void lower_shuffle(Builder& builder, const Node& node) {
  const int input = builder.layer_of(node.inputs[0]);
  const Plane plane = builder.plane_for(node.outputs[0]);
  const ShuffleOptions options = shuffle_of(node);
  const HeightWidth factors{options.factor, options.factor};
  const Plane& from = builder.plane(input);
  builder.define(
      node.outputs[0],
      node.is("DepthToSpace")
          ? add_shuffle(builder, input, plane, factors, options.order)
          : builder.add(std::make_shared<ToDepth>(builder.target.isa, from, plane,
                                                  Block(factors, options.order, from.channels)),
                        {input}));
}

}  // namespace

int add_shuffle(Builder& builder, int input, const Plane& plane, HeightWidth factors,
                ShuffleOrder order, HeightWidth offset) {
  return builder.add(std::make_shared<ToSpace>(builder.target.isa, builder.plane(input), plane,
                                               Block(factors, order, plane.channels), offset),
                     {input});
}

const Lowering kShuffleLowering{[](const Graph& graph, const Node& node) {
                                  const DType dtype = graph.layout(node.outputs[0]).dtype;
                                  return (node.is("DepthToSpace") || node.is("SpaceToDepth")) &&
                                         size_of(dtype) <= 4;
                                },
                                lower_shuffle};

}  // namespace bandloom::graph
