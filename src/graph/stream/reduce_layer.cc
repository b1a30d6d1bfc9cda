// Reductions over the channels of each pixel, as in layer norms and spatial attention.
#include <algorithm>
#include <numeric>

#include "graph/floats/line_kernels.h"
#include "graph/ops/reduce.h"
#include "graph/stream/builder.h"

namespace bandloom::graph {
namespace {

class ReduceLayer final : public Layer {
 public:
  ReduceLayer(const Node& node, const Plane& input, const Plane& output)
      : reduction_(*reduction_of(node)), input_(input) {
    plane = output;
    label = node.op;
    cycles = static_cast<double>(input.channels);
  }

  void run(const Step& step) const override {
    switch (reduction_) {
      case Reduction::min:
        return reduce(step, Lesser());
      case Reduction::max:
        return reduce(step, Greater());
      case Reduction::product:
        return reduce(step, std::multiplies());
      default:
        return reduce(step, std::plus());
    }
  }

 private:
  // Several pixels take turns, since each step waits for the one before.
  template <class Combine>
  void reduce(const Step& step, const Combine& combine) const {
    const int64_t stride = input_.pixel_bytes / 4;
    const auto divisor = static_cast<float>(reduction_ == Reduction::mean ? input_.channels : 1);
    for (int64_t y = step.rows.begin; y < step.rows.end; ++y) {
      for (int64_t x = step.columns.begin; x < step.columns.end; x += kSlackPixels) {
        const auto* const in = reinterpret_cast<const float*>(step.in(0, y, x));
        std::array<float, kSlackPixels> totals;
        for (size_t i = 0; i < totals.size(); ++i) totals[i] = in[i * stride];
        for (int64_t c = 1; c < input_.channels; ++c) {
#pragma GCC unroll 4
          for (size_t i = 0; i < kSlackPixels; ++i)
            totals[i] = combine(totals[i], in[i * stride + c]);
        }
        auto* const out = reinterpret_cast<float*>(step.out(y, x));
        for (size_t i = 0; i < totals.size(); ++i) out[i] = totals[i] / divisor;
      }
    }
  }

  Reduction reduction_;
  Plane input_;
};

class StandardizeLayer final : public Layer {
 public:
  StandardizeLayer(Isa isa, const Node& node, const Plane& output)
      : kernels_(line_kernels(isa)), epsilon_(node.get("epsilon", 0.0F)) {
    plane = output;
    label = node.op;
    cycles = 15 + 0.4 * static_cast<double>(plane.channels);
  }

  void run(const Step& step) const override {
    const int64_t stride = plane.pixel_bytes / 4;
    const int64_t x = step.columns.begin;
    for (int64_t y = step.rows.begin; y < step.rows.end; ++y) {
      kernels_.standardize(
          {reinterpret_cast<const float*>(step.in(0, y, x)), stride,
           reinterpret_cast<float*>(step.out(y, x)), stride, step.columns.size(), plane.channels},
          epsilon_);
    }
  }

 private:
  LineKernels kernels_;
  float epsilon_;
};

bool accepts_reduce(const Graph& graph, const Node& node) {
  if (node.is("Standardize")) return node.integer("axis", 0) == 1;
  return reduction_of(node) && graph.layout(node.outputs[0]).dtype == DType::f32 &&
         reduced_axes(call_of(graph, node)) == Dims{1};
}

void lower_reduce(Builder& builder, const Node& node) {
  const int input = builder.layer_of(node.inputs[0]);
  const Plane output = builder.plane_for(node.outputs[0]);
  std::shared_ptr<Layer> layer;
  if (node.is("Standardize")) {
    layer = std::make_shared<StandardizeLayer>(builder.target.isa, node, output);
  } else {
    layer = std::make_shared<ReduceLayer>(node, builder.plane(input), output);
  }
  builder.define(node.outputs[0], builder.add(std::move(layer), {input}));
}

}  // namespace

const Lowering kChannelReduceLowering{accepts_reduce, lower_reduce};

}  // namespace bandloom::graph
