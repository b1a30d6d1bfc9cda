// Element-wise operators on rows of f32. Planes with equal channels have equal strides, so a row
// is one run.
#include <algorithm>
#include <cstring>
#include <utility>

#include "core/arithmetic.h"
#include "cpu/simd/finish.h"
#include "graph/floats/pointwise_kernels.h"
#include "graph/floats/steps.h"
#include "graph/ops/axes.h"
#include "graph/stream/builder.h"

namespace bandloom::graph {
namespace {

// The rows of a layer; or else the same pixel everywhere, from a tensor or of one number.
struct Operand {
  int layer = kAbsent;
  int tensor = kAbsent;
  float number = 0;
};

class PointwiseLayer final : public Layer {
 public:
  PointwiseLayer(std::string name, const Plane& like, StepKernel kernel,
                 std::array<Operand, 2> operands)
      : kernel_(std::move(kernel)),
        operands_(operands),
        stride_(like.pixel_bytes / 4),
        run_(stride_ * detail::round_up(detail::ceil_div(1024, stride_),
                                        stride_ % detail::kMaxLanes == 0 ? 1 : detail::kMaxLanes)) {
    plane = like;
    plane.margin.reset();
    label = std::move(name);
    cycles = 0.25 * static_cast<double>(stride_);
    for (const Operand& operand : operands) {
      if (operand.tensor != kAbsent) tensor_reads.push_back(operand.tensor);
    }
  }

  // A run of the repeated pixel, for each operand that is one.
  int64_t state_size(Range /*columns*/) const override {
    return 4 * run_ * std::ranges::count(operands_, kAbsent, &Operand::layer);
  }

  void begin(const Step& task) const override {
    auto* run = reinterpret_cast<float*>(task.state);
    for (const Operand& operand : operands_) {
      if (operand.layer != kAbsent) continue;
      std::fill_n(run, stride_, operand.number);
      if (operand.tensor != kAbsent) read_pixel(task.tensors[operand.tensor], task.image, run);
      for (int64_t at = stride_; at < run_; at += stride_) std::copy_n(run, stride_, run + at);
      run += run_;
    }
  }

  void run(const Step& step) const override {
    const int64_t count = step.columns.size() * stride_;
    for (int64_t y = step.rows.begin; y < step.rows.end; ++y) {
      std::array<const float*, 2> from{};
      size_t rows = 0;
      for (const size_t i : {0, 1}) {
        from[i] = reinterpret_cast<const float*>(operands_[i].layer != kAbsent
                                                     ? step.in(rows++, y, step.columns.begin)
                                                     : step.state + 4 * run_ * (i - rows));
      }
      auto* const out = reinterpret_cast<float*>(step.out(y, step.columns.begin));
      for (int64_t at = 0; at < count; at += run_) {
        const auto piece = [&](size_t i) {
          return from[i] + (operands_[i].layer != kAbsent ? at : 0);
        };
        kernel_(piece(0), piece(1), out + at, std::min(run_, count - at));
      }
    }
  }

 private:
  void read_pixel(const Placed& tensor, int64_t image, float* to) const {
    const auto stride = [&](int axis) { return broadcast_stride(tensor, axis); };
    const std::byte* const first = tensor.data + image * stride(0);
    for (int64_t c = 0; c < plane.channels; ++c) std::memcpy(to + c, first + c * stride(1), 4);
  }

  StepKernel kernel_;
  std::array<Operand, 2> operands_;
  int64_t stride_;
  int64_t run_;  ///< whole pixels and whole vectors
};

int add_pointwise(Builder& builder, std::string label, const Plane& plane, StepKernel kernel,
                  Operand a, Operand b = {}) {
  std::vector<int> inputs;
  for (const Operand& operand : {a, b}) {
    if (operand.layer != kAbsent) inputs.push_back(operand.layer);
  }
  return builder.add(std::make_shared<PointwiseLayer>(std::move(label), plane, std::move(kernel),
                                                      std::array{a, b}),
                     inputs);
}

// All but rows of the output's size, with its channels or with one.
bool reads_whole(const Graph& graph, const Node& node, size_t input) {
  const Dims& out = graph.shape(node.outputs[0]);
  const Dims& in = graph.shape(node.inputs[input]);
  return graph.constant(node, input) != nullptr ||
         (in != out && in != Dims{out[0], 1, out[2], out[3]});
}

class PointwiseLowerer {
 public:
  PointwiseLowerer(Builder& builder, const Node& node)
      : builder_(builder), node_(node), plane_(builder.plane_for(node.outputs[0])) {}

  int lower() {
    Operand result;
    for (const PointwiseStep& step : steps_of(builder_.graph, node_, builder_.target.isa)) {
      std::array<Operand, 2> operands;
      std::ranges::transform(step.operands, operands.begin(), [&](const StepOperand& given) {
        using enum StepOperand::Kind;
        if (given.kind == number) return Operand{.number = given.number};
        return given.kind == input ? operand(given.input) : result;
      });
      result = {add_pointwise(builder_, node_.op, plane_, step.kernel, operands[0], operands[1])};
    }
    return result.layer;
  }

 private:
  Operand operand(size_t input) {
    const int value = node_.inputs[input];
    if (reads_whole(builder_.graph, node_, input)) {
      const Dims& shape = builder_.graph.shape(value);
      const int rank = static_cast<int>(shape.size());
      if (product(shape, std::max(rank - 2, 0), rank) == 1) return {.tensor = value};
      return {builder_.add(load_layer(builder_.target.isa, value, plane_), {})};
    }
    const int layer = builder_.layer_of(value);
    if (builder_.plane(layer).channels == plane_.channels) return {layer};
    const CopyPiece repeated{.count = plane_.channels, .repeats = true};
    return {add_copy(builder_, {"broadcast", plane_, {repeated}, {}}, {layer})};
  }

  Builder& builder_;
  const Node& node_;
  Plane plane_;
};

}  // namespace

int add_scaling(Builder& builder, int input, float factor) {
  return add_pointwise(builder, "scale", Plane(builder.plane(input)),
                       pointwise_kernel(builder.target.isa, Arithmetic::mul), {input},
                       {.number = factor});
}

const Lowering kPointwiseLowering{is_float_pointwise,
                                  [](Builder& builder, const Node& node) {
                                    builder.define(node.outputs[0],
                                                   PointwiseLowerer(builder, node).lower());
                                  },
                                  reads_whole};

}  // namespace bandloom::graph
