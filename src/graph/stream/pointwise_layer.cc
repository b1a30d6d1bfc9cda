// Element-wise operators on rows of f32. Planes with equal channels have equal strides, so a row
// is one run.
#include <algorithm>
#include <cstring>
#include <functional>
#include <utility>

#include "core/arithmetic.h"
#include "cpu/simd/finish.h"
#include "graph/ops/elementwise.h"
#include "graph/passes/patterns.h"
#include "graph/stream/builder.h"
#include "graph/stream/pointwise_kernels.h"

namespace bandloom::graph {
namespace {

using Kernel = std::function<void(const float* a, const float* b, float* out, int64_t count)>;

// The rows of a layer; or else the same pixel everywhere, from a tensor or of one number.
struct Operand {
  int layer = kAbsent;
  int tensor = kAbsent;
  float number = 0;
};

class PointwiseLayer final : public Layer {
 public:
  PointwiseLayer(std::string name, const Plane& like, Kernel kernel,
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

  Kernel kernel_;
  std::array<Operand, 2> operands_;
  int64_t stride_;
  int64_t run_;  ///< whole pixels and whole vectors
};

int add_pointwise(Builder& builder, std::string label, const Plane& plane, Kernel kernel, Operand a,
                  Operand b = {}) {
  std::vector<int> inputs;
  for (const Operand& operand : {a, b}) {
    if (operand.layer != kAbsent) inputs.push_back(operand.layer);
  }
  return builder.add(std::make_shared<PointwiseLayer>(std::move(label), plane, std::move(kernel),
                                                      std::array{a, b}),
                     inputs);
}

std::optional<Arithmetic> arithmetic_of(const Node& node) {
  // In the order of `Arithmetic`.
  constexpr std::array<std::string_view, 13> kNames{"Add",   "Sub",   "Mul", "Div", "Min",
                                                    "Max",   "PRelu", "Elu", "Abs", "Sqrt",
                                                    "Floor", "Round", "Mish"};
  const auto* found = std::ranges::find(kNames, node.op);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<Arithmetic>(found - kNames.begin());
}

// All but rows of the output's size, with its channels or with one.
bool reads_whole(const Graph& graph, const Node& node, size_t input) {
  const Dims& out = graph.shape(node.outputs[0]);
  const Dims& in = graph.shape(node.inputs[input]);
  return graph.constant(node, input) != nullptr ||
         (in != out && in != Dims{out[0], 1, out[2], out[3]});
}

bool accepts_pointwise(const Graph& graph, const Node& node) {
  const auto is_float = [&](int value) {
    return value == kAbsent || graph.layout(value).dtype == DType::f32;
  };
  return formula_of(node) && !node.is("Cast") && is_float(node.outputs[0]) &&
         std::ranges::all_of(node.inputs, is_float);
}

class PointwiseLowerer {
 public:
  PointwiseLowerer(Builder& builder, const Node& node)
      : builder_(builder), node_(node), plane_(builder.plane_for(node.outputs[0])) {}

  Operand lower() {
    using enum Arithmetic;
    const Formula formula = *formula_of(node_);
    const Operand x = operand(0);
    const Operand alpha = number(formula.settings[0]);
    const Operand beta = number(formula.settings[1]);
    const auto ramp = [&](Operand slope, Operand shift) {
      return apply(min, apply(max, apply(add, apply(mul, x, slope), shift), number(0)), number(1));
    };
    if (const auto arithmetic = arithmetic_of(node_)) {
      return apply(*arithmetic, x, node_.has_input(1) ? operand(1) : alpha);
    }
    if (node_.is("Relu")) return apply(max, x, number(0));
    if (node_.is("LeakyRelu")) return apply(prelu, x, alpha);
    if (node_.is("Neg")) return apply(mul, x, number(-1));
    if (node_.is("Reciprocal")) return apply(div, number(1), x);
    if (node_.is("Selu")) return apply(mul, apply(elu, x, alpha), beta);
    if (node_.is("HardSigmoid")) return ramp(alpha, beta);
    if (node_.is("HardSwish")) return apply(mul, x, ramp(number(1.0 / 6), number(0.5)));
    if (node_.is("Clip")) {
      const Operand raised = apply(max, x, node_.has_input(1) ? operand(1) : alpha);
      return node_.has_input(2) ? apply(min, raised, operand(2)) : raised;
    }
    return {add_pointwise(builder_, node_.op, plane_, other_kernel(formula), x,
                          node_.has_input(1) ? operand(1) : alpha)};
  }

 private:
  static Operand number(double value) { return {.number = static_cast<float>(value)}; }

  Operand apply(Arithmetic arithmetic, Operand a, Operand b) {
    const Kernel kernel = pointwise_kernel(builder_.target.isa, arithmetic);
    return {add_pointwise(builder_, node_.op, plane_, kernel, a, b)};
  }

  // A curve of the epilogue, or else one element at a time.
  Kernel other_kernel(const Formula& formula) const {
    if (const std::optional<Activation> activation = activation_of(builder_.graph, node_, 1)) {
      const auto curve = detail::finish_kernels(builder_.target.isa, activation->kind).curve;
      return [curve](const float* a, const float*, float* out, int64_t count) {
        std::copy_n(a, count, out);
        curve({reinterpret_cast<std::byte*>(out), 0, 4}, 1, count);
      };
    }
    return [formula](const float* a, const float* b, float* out, int64_t count) {
      for (int64_t i = 0; i < count; ++i) {
        out[i] = static_cast<float>(formula.function(a[i], b[i], formula.settings[1]));
      }
    };
  }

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

const Lowering kPointwiseLowering{accepts_pointwise,
                                  [](Builder& builder, const Node& node) {
                                    builder.define(node.outputs[0],
                                                   PointwiseLowerer(builder, node).lower().layer);
                                  },
                                  reads_whole};

}  // namespace bandloom::graph
