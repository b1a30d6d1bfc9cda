// Calibrates, and decides which layers stay in float.
#include "graph/quantize/quantize.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

#include "graph/engine.h"
#include "graph/ops/reduce.h"
#include "graph/passes/passes.h"
#include "graph/quantize/balance.h"
#include "graph/quantize/ranges.h"
#include "graph/quantize/rewrite.h"

namespace bandloom::graph {
namespace {

using Samples = std::span<const std::vector<ConstView>>;

constexpr int64_t kMostObservedBytes = 512 << 20;
// Each layer is tried alone on about this many samples.
constexpr size_t kRankingSamples = 4;

Engine observer(Graph graph, std::vector<int> values) {
  graph.output_ports.assign(values.size(), {});
  graph.outputs = std::move(values);
  graph.tidy();
  return {std::move(graph), {}};
}

// Calls `see(i, tensor)` with `values[i]` of each sample, and `finish(i)` after its last. It takes
// as many tensors at once as fit the limit on the largest sample.
template <class See, class Finish>
void observe(const Graph& graph, const std::vector<int>& values, Samples samples, const See& see,
             const Finish& finish) {
  if (values.empty()) return;
  const auto& largest = *std::ranges::max_element(samples, {}, [](const auto& sample) {
    return sample.empty() ? 0 : sample[0].layout.element_count();
  });
  const std::vector<Layout> layouts = observer(graph, values).plan(largest)->outputs;
  for (size_t first = 0, end = 0; first < values.size(); first = end) {
    for (int64_t bytes = 0; end < values.size() && bytes < kMostObservedBytes; ++end) {
      bytes += layouts[end].byte_count();
    }
    const Engine engine = observer(graph, {values.begin() + first, values.begin() + end});
    for (const auto& sample : samples) {
      const std::vector<ConstantPtr> results = engine.run(sample);
      for (size_t i = first; i < end; ++i) see(i, *results[i - first]);
    }
    for (size_t i = first; i < end; ++i) finish(i);
  }
}

void balance_channels(Graph& graph, Samples samples) {
  const std::vector<Junction> junctions = find_junctions(graph);
  std::vector<int> values(junctions.size());
  std::ranges::transform(junctions, values.begin(),
                         [](Junction junction) { return junction.after->inputs[0]; });
  std::vector<std::vector<double>> peaks(values.size());
  const auto see = [&](size_t i, const Constant& tensor) {
    peaks[i].resize(tensor.layout.shape[1]);
    for (const Reduction end : {Reduction::min, Reduction::max}) {
      const Constant ends = reduce(tensor.view(), {0, 2, 3}, end);
      for (size_t c = 0; c < peaks[i].size() && tensor.count() > 0; ++c) {
        peaks[i][c] = std::max(peaks[i][c], std::abs(ends.as<double>()[c]));
      }
    }
  };
  observe(graph, values, samples, see, [](size_t) {});
  for (size_t i = 0; i < junctions.size(); ++i) balance(graph, junctions[i], peaks[i]);
}

std::map<int, Grid> choose_grids(const Graph& graph, const std::vector<int>& values,
                                 Samples samples) {
  std::map<size_t, Histogram> histograms;
  std::map<int, Grid> grids;
  observe(
      graph, values, samples, [&](size_t i, const Constant& tensor) { histograms[i].add(tensor); },
      [&](size_t i) { grids[values[i]] = histograms.extract(i).mapped().best_grid(); });
  return grids;
}

// Holds the outputs of the float model.
class Judge {
 public:
  Judge(const Graph& graph, Samples samples) : graph_(graph), samples_(samples) {
    const Engine engine(graph, {});
    for (const auto& sample : samples) golden_.push_back(engine.run(sample));
  }

  /// On every `step`-th sample.
  double psnr(std::span<const QuantizedLayer> layers, size_t step = 1) const {
    Graph graph = with_layers(graph_, layers);
    fold_constants(graph);
    const Engine engine(std::move(graph), {});
    double error = 0;
    double count = 0;
    double least = std::numeric_limits<double>::infinity();
    double most = -least;
    for (size_t sample = 0; sample < samples_.size(); sample += step) {
      const std::vector<ConstantPtr> results = engine.run(samples_[sample]);
      for (size_t output = 0; output < results.size(); ++output) {
        const std::vector<double> golden = reals_of(golden_[sample][output]->view());
        const std::vector<double> actual = reals_of(results[output]->view());
        for (size_t i = 0; i < golden.size(); ++i) {
          error += (actual[i] - golden[i]) * (actual[i] - golden[i]);
          least = std::min(least, golden[i]);
          most = std::max(most, golden[i]);
        }
        count += static_cast<double>(golden.size());
      }
    }
    if (!std::isfinite(error)) fail("the model's output for a calibration input is not finite");
    if (error == 0) return std::numeric_limits<double>::infinity();
    return 10 * std::log10((most - least) * (most - least) * count / error);
  }

 private:
  const Graph& graph_;
  Samples samples_;
  std::vector<std::vector<ConstantPtr>> golden_;
};

// Keeps the most layers that reach `wanted`, the least harmful first.
void drop_sensitive(std::vector<QuantizedLayer>& layers, const Judge& judge, size_t samples,
                    double wanted) {
  std::map<size_t, double> alone;
  for (const QuantizedLayer& layer : layers) {
    alone[layer.node] = judge.psnr({&layer, 1}, std::max<size_t>(samples / kRankingSamples, 1));
  }
  std::ranges::stable_sort(layers, std::greater(),
                           [&](const auto& layer) { return alone[layer.node]; });
  size_t good = 0;
  for (size_t bad = layers.size(); bad - good > 1;) {
    const size_t middle = (good + bad) / 2;
    (judge.psnr(std::span(layers).first(middle)) >= wanted ? good : bad) = middle;
  }
  if (good == 0) {
    fail("no layer can be quantised at ", wanted, " dB; the best one alone gives ",
         std::floor(10 * judge.psnr(std::span(layers).first(1))) / 10, " dB, so lower min_psnr");
  }
  layers.resize(good);
}

}  // namespace

QuantizeReport quantize(Graph& graph, Samples samples, const QuantizeOptions& options) {
  if (samples.empty()) fail("calibration needs at least one input");
  if (std::isnan(options.min_psnr)) fail("min_psnr is not a number");
  if (std::ranges::any_of(graph.values,
                          [](const Value& value) { return value.quantized.has_value(); })) {
    fail("the model is quantised already");
  }
  std::vector<size_t> nodes;
  std::vector<int> inputs;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    if (!can_quantize(graph, graph.nodes[i])) continue;
    nodes.push_back(i);
    const int input = graph.nodes[i].inputs[0];
    if (std::ranges::count(inputs, input) == 0) inputs.push_back(input);
  }
  if (nodes.empty())
    fail("the model has no 2-D Conv with constant weights, so nothing to quantise");

  const Judge judge(graph, samples);
  balance_channels(graph, samples);
  const std::map<int, Grid> grids = choose_grids(graph, inputs, samples);
  std::vector<QuantizedLayer> layers;
  layers.reserve(nodes.size());
  for (const size_t node : nodes) {
    layers.push_back(quantize_layer(graph, node, grids.at(graph.nodes[node].inputs[0])));
  }
  QuantizeReport report{judge.psnr(layers)};
  if (report.psnr < options.min_psnr) {
    drop_sensitive(layers, judge, samples.size(), options.min_psnr);
    report.psnr = judge.psnr(layers);
  }
  report.quantized_layers = std::ssize(layers);
  for (const size_t node : nodes) {
    if (std::ranges::count(layers, node, &QuantizedLayer::node) > 0) continue;
    report.float_layers.push_back(graph.describe(graph.nodes[node]));
  }
  graph = with_layers(std::move(graph), layers);
  return report;
}

}  // namespace bandloom::graph
