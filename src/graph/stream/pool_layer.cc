// MaxPool and AveragePool: down the window, then across it, then every stride-th pixel.
#include <algorithm>
#include <bit>
#include <limits>

#include "core/arithmetic.h"
#include "graph/floats/pointwise_kernels.h"
#include "graph/ops/window.h"
#include "graph/stream/builder.h"

namespace bandloom::graph {
namespace {

class PoolLayer final : public Layer {
 public:
  PoolLayer(Isa isa, const Call& call, const Plane& output)
      : window_(window_of(call)),
        in_size_{call.shape()[2], call.shape()[3]},
        averages_(call.node.is("AveragePool")),
        counts_padding_(call.node.integer("count_include_pad", 0) != 0),
        combine_(pointwise_kernel(isa, averages_ ? Arithmetic::add : Arithmetic::max)) {
    plane = output;
    label = call.node.op;
    const auto& [down, across] = std::pair(window_[kDown], window_[kAcross]);
    cycles = 0.03 *
             static_cast<double>(plane.pixel_bytes * across.stride * (down.kernel + across.kernel));
    for (const int axis : {kDown, kAcross}) {
      growth[axis] =
          static_cast<double>(std::max<int64_t>(window_[axis].span() - window_[axis].stride, 0));
    }
  }

  Range reach(size_t /*input*/, int axis, Range outputs) const override {
    const WindowAxis& window = window_[axis];
    return {outputs.begin * window.stride - window.before,
            (outputs.end - 1) * window.stride - window.before + window.span()};
  }

  int64_t scratch_size(Range columns) const override {
    return 2 * (reach(0, kAcross, columns).size() * plane.pixel_bytes + 2 * detail::kCacheLine);
  }

  void run(const Step& step) const override {
    const auto& [down, across] = std::pair(window_[kDown], window_[kAcross]);
    const Range columns = reach(0, kAcross, step.columns);
    const int64_t stride = plane.pixel_bytes / 4;
    auto* const tall = reinterpret_cast<float*>(step.scratch);
    auto* const wide = reinterpret_cast<float*>(step.scratch + scratch_size(step.columns) / 2);
    for (int64_t y = step.rows.begin; y < step.rows.end; ++y) {
      const auto row = [&](int64_t tap) {
        return reinterpret_cast<const float*>(
            step.in(0, y * down.stride - down.before + tap * down.dilation, columns.begin));
      };
      const float* all_rows = row(0);
      for (int64_t tap = 1; tap < down.kernel; ++tap, all_rows = tall) {
        combine_(all_rows, row(tap), tall, columns.size() * stride);
      }
      const float* all = all_rows;
      for (int64_t tap = 1; tap < across.kernel; ++tap, all = wide) {
        combine_(all, all_rows + tap * across.dilation * stride, wide,
                 (columns.size() - across.span() + 1) * stride);
      }
      const int64_t height = down.divisor(y, in_size_[kDown], counts_padding_);
      for (int64_t x = step.columns.begin; x < step.columns.end;
           ++x, all += across.stride * stride) {
        auto* const out = reinterpret_cast<float*>(step.out(y, x));
        const float factor =
            averages_ ? 1 / static_cast<float>(
                                height * across.divisor(x, in_size_[kAcross], counts_padding_))
                      : 1;
        for (int64_t c = 0; c < stride; ++c) out[c] = all[c] * factor;
      }
    }
  }

 private:
  std::vector<WindowAxis> window_;
  HeightWidth in_size_;
  bool averages_;
  bool counts_padding_;
  PointwiseKernel combine_;
};

bool accepts_pool(const Graph& graph, const Node& node) {
  return (node.is("MaxPool") || node.is("AveragePool")) && node.outputs.size() == 1 &&
         graph.layout(node.outputs[0]).dtype == DType::f32;
}

void lower_pool(Builder& builder, const Node& node) {
  auto layer = std::make_shared<PoolLayer>(builder.target.isa, call_of(builder.graph, node),
                                           builder.plane_for(node.outputs[0]));
  const float neutral = node.is("MaxPool") ? -std::numeric_limits<float>::infinity() : 0;
  const int input = builder.with_margin_for(*layer, builder.layer_of(node.inputs[0]),
                                            {.fill = std::bit_cast<uint32_t>(neutral)});
  builder.define(node.outputs[0], builder.add(std::move(layer), {input}));
}

}  // namespace

const Lowering kPoolLowering{accepts_pool, lower_pool};

}  // namespace bandloom::graph
