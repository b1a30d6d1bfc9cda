#include "graph/quantize/balance.h"

#include <algorithm>
#include <cmath>

#include "graph/ops/operator.h"
#include "graph/quantize/rewrite.h"

namespace bandloom::graph {
namespace {

// Other pictures may wake a channel that the calibration left nearly silent.
constexpr double kMostGain = 8;

// The constant may be shared, so the node gets a new one.
void scale_along(Graph& graph, int& value, int axis, const std::vector<double>& gains,
                 double power) {
  const Dims& shape = graph.shape(value);
  const int64_t inner = product(shape, axis + 1, static_cast<int>(shape.size()));
  std::vector<double> values = reals_of(graph.constant(value)->view());
  for (size_t i = 0; i < values.size(); ++i)
    values[i] *= std::pow(gains[i / inner % gains.size()], power);
  value = graph.add_constant(make_constant(DType::f32, shape, values));
}

}  // namespace

std::vector<Junction> find_junctions(Graph& graph) {
  const Uses uses(graph);
  std::vector<Junction> junctions;
  for (Node& before : graph.nodes) {
    if (!can_quantize(graph, before)) continue;
    Node* after = uses.sole_user(before.outputs[0]);
    if (after != nullptr && after->inputs[0] == before.outputs[0] &&
        (after->is("Relu") || after->is("LeakyRelu") || after->is("PRelu"))) {
      after = uses.sole_user(after->outputs[0]);
    }
    if (after != nullptr && can_quantize(graph, *after) && after->integer("group", 1) == 1) {
      junctions.push_back({&before, after});
    }
  }
  return junctions;
}

void balance(Graph& graph, const Junction& junction, const std::vector<double>& peaks) {
  const Constant& weight = *graph.constant(*junction.after, 1);
  const Dims& shape = weight.layout.shape;
  const int64_t taps = product(shape, 2, 4);
  const std::vector<double> values = reals_of(weight.view());
  std::vector<double> gains(shape[1]);
  for (size_t i = 0; i < values.size(); ++i) {
    double& largest = gains[i / taps % shape[1]];
    largest = std::max(largest, std::abs(values[i]));
  }
  double widest = 0;
  for (int64_t i = 0; i < shape[1]; ++i) widest = std::max(widest, std::sqrt(gains[i] * peaks[i]));
  for (int64_t i = 0; i < shape[1]; ++i) {
    const bool is_used = gains[i] > 0 && peaks[i] > 0;
    const double evenly = std::sqrt(gains[i] / peaks[i]) * std::ranges::max(peaks) / widest;
    gains[i] = is_used ? std::clamp(evenly, 1 / kMostGain, kMostGain) : 1;
  }
  scale_along(graph, junction.before->inputs[1], 0, gains, 1);
  if (junction.before->has_input(2)) scale_along(graph, junction.before->inputs[2], 0, gains, 1);
  scale_along(graph, junction.after->inputs[1], 1, gains, -1);
}

}  // namespace bandloom::graph
