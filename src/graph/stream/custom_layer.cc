// A user's operator with a reach. It gets each step's pixels and their rim as a small picture.
#include <algorithm>
#include <cstring>
#include <utility>

#include "core/arithmetic.h"
#include "graph/stream/builder.h"

namespace bandloom::graph {
namespace {

class CustomLayer final : public Layer {
 public:
  CustomLayer(const Graph& graph, const Node& node, std::vector<Plane> inputs, const Plane& output)
      : op_(node.custom),
        attributes_(node.attributes),
        rim_(*op_->reach),
        planes_(std::move(inputs)) {
    for (const int value : node.inputs) {
      if (value != kAbsent) constants_.push_back(graph.values[value].constant);
    }
    planes_.push_back(output);
    plane = output;
    label = node.op;
    cycles = 4 * static_cast<double>(plane.channels);
    step_rows = std::clamp<int64_t>(16 * rim_, 16, 256);
    growth.fill(2 * static_cast<double>(rim_));
  }

  Range reach(size_t /*input*/, int axis, Range outputs) const override {
    return {std::max<int64_t>(outputs.begin - rim_, 0),
            std::min(outputs.end + rim_, plane.size[axis])};
  }

  int64_t scratch_size(Range columns) const override {
    const int64_t rows = std::min(step_rows + 2 * rim_, plane.size[kDown]);
    int64_t bytes = 0;
    for (const Plane& each : planes_) {
      bytes += detail::round_up(rows * reach(0, kAcross, columns).size() * each.pixel_bytes,
                                detail::kCacheLine);
    }
    return bytes;
  }

  void run(const Step& step) const override {
    const Range rows = reach(0, kDown, step.rows);
    const Range columns = reach(0, kAcross, step.columns);
    std::byte* free = step.scratch;
    const auto new_tile = [&](const Plane& of) {
      const int64_t row_bytes = columns.size() * of.pixel_bytes;
      const View tile{free,
                      {DType::f32,
                       {1, of.channels, rows.size(), columns.size()},
                       {rows.size() * row_bytes, 4, row_bytes, of.pixel_bytes}}};
      free += detail::round_up(rows.size() * row_bytes, detail::kCacheLine);
      return tile;
    };
    const auto pixel = [&](const View& tile, int64_t y, int64_t x) {
      return static_cast<std::byte*>(tile.data) + (y - rows.begin) * tile.layout.byte_strides[2] +
             (x - columns.begin) * tile.layout.byte_strides[3];
    };
    std::vector<ConstView> inputs;
    size_t streamed = 0;
    for (const ConstantPtr& constant : constants_) {
      const View tile = constant ? constant->view() : new_tile(planes_[streamed++]);
      for (int64_t y = rows.begin; y < rows.end && !constant; ++y) {
        std::memcpy(pixel(tile, y, columns.begin), step.in(streamed - 1, y, columns.begin),
                    tile.layout.byte_strides[2]);
      }
      inputs.push_back(tile);
    }
    const View result = new_tile(plane);
    op_->compute(inputs, {&result, 1}, attributes_);
    for (int64_t y = step.rows.begin; y < step.rows.end; ++y) {
      std::memcpy(step.out(y, step.columns.begin), pixel(result, y, step.columns.begin),
                  step.columns.size() * plane.pixel_bytes);
    }
  }

 private:
  std::shared_ptr<const CustomOp> op_;
  Attributes attributes_;
  int64_t rim_;
  std::vector<Plane> planes_;           ///< of the streamed inputs, and of the output
  std::vector<ConstantPtr> constants_;  ///< null for a streamed input
};

bool accepts_custom(const Graph& graph, const Node& node) {
  if (!node.custom || !node.custom->reach || node.outputs.size() != 1) return false;
  const Layout& out = graph.layout(node.outputs[0]);
  return out.dtype == DType::f32 && std::ranges::all_of(node.inputs, [&](int value) {
           if (value == kAbsent || graph.constant(value) != nullptr) return true;
           const Layout& in = graph.layout(value);
           return in.dtype == DType::f32 && in.rank() == 4 && in.shape[1] > 0 &&
                  in.shape == Dims{out.shape[0], in.shape[1], out.shape[2], out.shape[3]};
         });
}

void lower_custom(Builder& builder, const Node& node) {
  std::vector<int> inputs;
  std::vector<Plane> planes;
  for (const int value : node.inputs) {
    if (value == kAbsent || builder.graph.constant(value) != nullptr) continue;
    planes.push_back(builder.plane(inputs.emplace_back(builder.layer_of(value))));
  }
  auto layer = std::make_shared<CustomLayer>(builder.graph, node, planes,
                                             builder.plane_for(node.outputs[0]));
  builder.define(node.outputs[0], builder.add(std::move(layer), inputs));
}

}  // namespace

const Lowering kCustomLowering{accepts_custom, lower_custom,
                               [](const Graph& graph, const Node& node, size_t input) {
                                 return graph.constant(node, input) != nullptr;
                               }};

}  // namespace bandloom::graph
