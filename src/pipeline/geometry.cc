#include "pipeline/geometry.h"

#include <array>
#include <cmath>
#include <exception>

#include "core/arithmetic.h"
#include "graph/passes/passes.h"

namespace bandloom::pipeline {
namespace {

using detail::fail;

// Models that shrink their input need a multiple of one of these, or at least that size.
constexpr std::array<int64_t, 16> kMultiples{1,  2,  3,  4,  6,  8,   12,  16,
                                             24, 32, 48, 64, 96, 128, 192, 256};
// A multiple of them all.
constexpr int64_t kProbeSide = 768;

}  // namespace

ModelGeometry::ModelGeometry(const graph::Engine& engine) : engine_(engine) {
  const graph::Graph& graph = engine.graph();
  if (graph.inputs.size() != 1 || graph.outputs.empty()) {
    fail("the model has ", graph.inputs.size(), " inputs; an upscaler has one");
  }
  const Port& port = graph.input_ports[0];
  const Dims shape = port.shape.value_or(Dims(4, kAnySize));
  const bool seems_last = port.channel_axis == 3;
  std::exception_ptr first_error;
  for (const bool is_last : {seems_last, !seems_last}) {
    for (const int64_t count : {3, 1}) {
      const int64_t declared = shape.size() == 4 ? shape[is_last ? 3 : 1] : 0;
      if (declared != count && declared != kAnySize) continue;
      channels = count;
      takes_channels_last = is_last;
      fixed = {std::max<int64_t>(shape[is_last ? 1 : 2], 0),
               std::max<int64_t>(shape[is_last ? 2 : 3], 0)};
      if (declared == kAnySize && is_last != seems_last) continue;
      try {
        measure();
        return;
      } catch (const Error&) {
        if (!first_error) first_error = std::current_exception();
      }
    }
  }
  if (first_error) std::rethrow_exception(first_error);
  fail("the model's input has shape ", shape, "; an upscaler takes pictures of 1 or 3 channels");
}

Dims ModelGeometry::input_shape(Size size) const {
  return takes_channels_last ? Dims{1, size.height, size.width, channels}
                             : Dims{1, channels, size.height, size.width};
}

int64_t ModelGeometry::margin_from(int64_t least) const {
  const int64_t margin =
      std::max(least, static_cast<int64_t>(std::ceil(static_cast<double>(lost) / 2 / scale)));
  // The crop must start on a pixel, also at a scale such as 1.5.
  return scale == std::floor(scale) ? margin : detail::round_up(margin, 4);
}

Size ModelGeometry::allowed_from(Size least) const {
  const graph::SizeRules& rules = *engine_.size_rules();
  return {fixed.height > 0 ? fixed.height : rules.fitting(0, least.height),
          fixed.width > 0 ? fixed.width : rules.fitting(1, least.width)};
}

Dims ModelGeometry::output_shape(Size size) const {
  graph::Graph sized = engine_.graph();
  sized.values[sized.inputs[0]].layout =
      graph::checked_layout(sized.input_ports[0].dtype, input_shape(size));
  graph::fold_constants(sized);
  return sized.shape(sized.outputs[0]);
}

Size ModelGeometry::output_size(Size size) const {
  const Dims shape = output_shape(size);
  if (shape.size() != 4 || shape[0] != 1 || shape[gives_channels_last ? 3 : 1] != channels) {
    fail("the model gives shape ", shape, ", which is no picture with the ", channels,
         " channels that it takes");
  }
  return gives_channels_last ? Size{shape[1], shape[2]} : Size{shape[2], shape[3]};
}

void ModelGeometry::measure() {
  const auto probe = [&](int64_t length) { return allowed_from({length, length}); };
  const Dims shape = output_shape(probe(kProbeSide));
  gives_channels_last = shape.size() == 4 && shape[1] != channels;
  const std::array inputs{probe(kProbeSide), probe(2 * kProbeSide)};
  const std::array outputs{output_size(inputs[0]), output_size(inputs[1])};
  const int64_t growth = inputs[1].width - inputs[0].width;
  scale = growth > 0 ? static_cast<double>(outputs[1].width - outputs[0].width) /
                           static_cast<double>(growth)
                     : static_cast<double>(outputs[0].width) / static_cast<double>(inputs[0].width);
  // At one size, a border that is lost cannot be told from a lesser scale.
  if (growth == 0 && scale * 2 != std::round(scale * 2)) scale = std::ceil(scale);
  lost = inputs[0].scaled(scale).width - outputs[0].width;
  if (scale <= 0 || !is_as_expected(inputs[0], outputs[0]) ||
      !is_as_expected(inputs[1], outputs[1])) {
    fail("the model turns ", inputs[1].width, 'x', inputs[1].height, " into ", outputs[1].width,
         'x', outputs[1].height, "; an upscaler has one scale for both sides and all sizes");
  }
}

bool ModelGeometry::is_as_expected(Size input, Size output) const {
  return scale * static_cast<double>(input.height) == static_cast<double>(output.height + lost) &&
         scale * static_cast<double>(input.width) == static_cast<double>(output.width + lost);
}

Size ModelGeometry::size_that_fits(Size least) const {
  if ((fixed.height > 0 && least.height > fixed.height) ||
      (fixed.width > 0 && least.width > fixed.width)) {
    const std::string& node = engine_.size_rules()->sides.fixed_by;
    fail("the model takes at most ", fixed.width > 0 ? fixed.width : least.width, 'x',
         fixed.height > 0 ? fixed.height : least.height, ", and needs ", least.width, 'x',
         least.height, " for this picture", node.empty() ? "" : ". That is fixed by " + node,
         "; export it with free height and width");
  }
  std::exception_ptr first_error;
  for (const int64_t multiple : kMultiples) {
    const Size size = allowed_from(
        {detail::round_up(least.height, multiple), detail::round_up(least.width, multiple)});
    try {
      if (is_as_expected(size, output_size(size))) return size;
    } catch (const Error&) {
      if (!first_error) first_error = std::current_exception();
    }
  }
  if (first_error) std::rethrow_exception(first_error);
  fail("the model keeps its scale at no size near ", least.width, 'x', least.height);
}

}  // namespace bandloom::pipeline
