#include "pipeline/white_check.h"

#include <algorithm>
#include <cmath>

#include "bandloom/resize.h"
#include "core/element.h"
#include "core/warnings.h"
#include "graph/slab.h"
#include "pipeline/picture_model.h"

namespace bandloom::pipeline {
namespace {

constexpr int64_t kTrialSide = 24;
constexpr int64_t kTrialBorder = 2;
// A model that keeps a larger size is not worth a whole run.
constexpr double kMostTrialPixels = 128 * 128;
// Published upscalers give 39 to 52 dB with their own white, and RLFN gives 30 with the other.
constexpr double kFaithfulDb = 38;
constexpr double kPlainGainDb = 10;

// Soft waves, crossed by a few steps.
float trial_level(int64_t channel, int64_t row, int64_t column) {
  const auto [c, y, x] = std::array<double, 3>{1.0 * channel, 1.0 * row, 1.0 * column};
  const double step = (column + 2 * row + 5 * channel) / 11 % 2 == 1 ? 0.1 : 0;
  return static_cast<float>(
      0.5 + 0.3 * std::sin(0.35 * x + 0.2 * y * c + c) * std::cos(0.3 * y - c) + step);
}

// How close the result, shrunk again, comes to the picture; in dB.
double faithfulness(const std::shared_ptr<const graph::Engine>& engine,
                    const PixelConvention& convention) {
  const PictureModel model(engine, convention);
  const Size size{kTrialSide, kTrialSide};
  const Job job{{size, 3, DType::f32}, size.scaled(model.scale()), DType::f32};
  graph::Program program =
      graph::slab_of(*model.program_for(job, 1), {0, job.output_size.height}).program;
  // A guess is to be warned of with the user's own picture.
  program.size_rules.reset();
  const graph::Constant small(Layout::contiguous(DType::f32, {1, 3, kTrialSide, kTrialSide}));
  const graph::Constant large(program.outputs[0]);
  const graph::Constant again(small.layout);
  for (int64_t i = 0; i < small.count(); ++i) {
    small.as<float>()[i] =
        trial_level(i / kTrialSide / kTrialSide, i / kTrialSide % kTrialSide, i % kTrialSide);
  }
  const ConstView input = small.view();
  const View output = large.view();
  program.run({&input, 1}, {&output, 1}, Buffer(program.workspace_size()).span(),
              default_executor());
  resize(output, again.view(), {.size = {kTrialSide, kTrialSide}, .filter = Filter::area});
  const auto is_inner = [](int64_t i) {
    return i >= kTrialBorder && i < kTrialSide - kTrialBorder;
  };
  double squares = 0;
  double count = 0;
  for (int64_t i = 0; i < small.count(); ++i) {
    if (!is_inner(i % kTrialSide) || !is_inner(i / kTrialSide % kTrialSide)) continue;
    squares += std::pow(again.as<float>()[i] - small.as<float>()[i], 2);
    ++count;
  }
  return std::isnan(squares) ? 0 : -10 * std::log10(squares / count);
}

}  // namespace

void check_white(const std::shared_ptr<const graph::Engine>& engine,
                 const PixelConvention& convention) {
  const graph::Graph& graph = engine->graph();
  const auto is_custom = [](const graph::Node& node) { return node.custom != nullptr; };
  if (detail::is_integer(graph.input_ports[0].dtype) ||
      std::ranges::any_of(graph.nodes, is_custom)) {
    return;
  }
  const PixelConvention other{convention.bgr, convention.max_value == 1 ? 255.0 : 1.0};
  double gain = 0;
  try {
    const ModelGeometry geometry(*engine);
    if (geometry.size_that_fits({kTrialSide, kTrialSide}).pixels() > kMostTrialPixels) return;
    const double given = faithfulness(engine, convention);
    if (given >= kFaithfulDb) return;
    const double better = faithfulness(engine, other);
    if (better >= kFaithfulDb) gain = better - given;
  } catch (const Error&) {
    // It may take only other sizes. Any real fault shows with the user's picture.
    return;
  }
  if (gain < kPlainGainDb) return;
  detail::warn(detail::concat("the model seems to take white as ", other.max_value, ", not ",
                              convention.max_value, "; give max_value=", other.max_value,
                              ", or --max-value ", other.max_value));
}

}  // namespace bandloom::pipeline
