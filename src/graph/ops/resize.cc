// ONNX's Resize, as options of ours.
#include "graph/ops/resize.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "bandloom/resize.h"
#include "core/dtypes.h"
#include "core/workspace.h"
#include "cpu/resize/schedule.h"
#include "graph/ops/broadcast.h"

namespace bandloom::graph {
namespace {

// A band takes time and memory in proportion to it, even if it is only planned.
constexpr int64_t kMaxSide = 1 << 24;

ResizeOptions from_attributes(const Node& node) {
  const std::string mode = node.text("mode", "nearest");
  if (mode != "nearest" && mode != "linear" && mode != "cubic") {
    fail("mode is ", shown(mode), "; it must be nearest, linear or cubic");
  }
  ResizeOptions options;
  options.filter = parse_option<Filter>(mode, "mode");
  options.antialias = node.integer("antialias", 0) != 0;
  options.cubic_a = node.get("cubic_coeff_a", -0.75F);
  options.edge = node.integer("exclude_outside", 0) != 0 ? Edge::exclude : Edge::clamp;
  options.fill = node.get("extrapolation_value", 0.0F);
  const auto option = [&]<class Enum>(Enum& to, const char* name, const char* otherwise) {
    to = parse_option<Enum>(node.text(name, otherwise), name);
  };
  option(options.coordinates.emplace(), "coordinate_transformation_mode", "half_pixel");
  if (mode == "nearest")
    option(options.nearest_mode.emplace(), "nearest_mode", "round_prefer_floor");
  option(options.aspect, "keep_aspect_ratio_policy", "stretch");
  return options;
}

// Runtimes work in f32, where 1/3 picks every third pixel, and 10 pixels by 0.7 are 7.
double effective_scale(double scale, int64_t size) {
  constexpr int kLargestDenominator = 64;
  const auto given = static_cast<float>(scale);
  for (int denominator = 1; denominator <= kLargestDenominator; ++denominator) {
    const double fraction = std::round(scale * denominator) / denominator;
    if (static_cast<float>(fraction) != given) continue;
    scale = fraction;
    break;
  }
  const double rounded = std::floor(given * static_cast<float>(size));
  const auto exact = static_cast<double>(size);
  return rounded > scale * exact ? std::nextafter(rounded / exact, kMaxElements) : scale;
}

Layouts infer_resize(const Call& call) {
  const ResizeOptions options = resize_options_of(call);
  if (detail::is_for_models_only(call.dtype()) && options.filter != Filter::nearest) {
    fail<TypeError>("it takes ", call.dtype(), " only with mode nearest");
  }
  const Dims shape = resize_shape(call.shape(), options);
  for (const int64_t axis : options.axes) {
    if (shape[axis] > kMaxSide) fail("it would give shape ", shape, "; a side's limit is 2^24");
  }
  return {{call.dtype(), shape, {}}};
}

Binding bind_between(const Call& call, const Layout& in, const Layout& out) {
  const ResizeOptions options = resize_options_of(call);
  const auto program = detail::compile({in, out, options, detail::Direction::forward},
                                       detail::Machine(call.max_workers));
  return {program->workspace_size(), [program](const Operands& operands) {
            run_resize(*program, {operands.in[0], program->problem.input},
                       {operands.out[0], program->problem.output}, operands.workspace,
                       operands.executor);
          }};
}

// Signed integers are filtered in f64.
Binding bind_resize(const Call& call) {
  const Layout in = call.in[0].layout;
  const Layout out = call.out[0].layout;
  if (detail::is_resizable(in.dtype) || call.node.text("mode", "nearest") == "nearest") {
    return bind_between(call, in, out);
  }
  const Layout wide_out = Layout::contiguous(DType::f64, out.shape);
  const Binding wide = bind_between(call, Layout::contiguous(DType::f64, in.shape), wide_out);
  detail::Carver carver;
  carver.take(in.element_count(), sizeof(double));
  const int64_t result_offset = carver.take(wide_out.byte_count());
  const int64_t rest = carver.size();
  const double most = in.dtype == DType::i8 ? INT8_MAX : INT32_MAX;
  return {
      rest + wide.workspace_size, [=](const Operands& operands) {
        const void* const source = operands.workspace.data();
        void* const result = operands.workspace.data() + result_offset;
        load_run(in.dtype, operands.in[0], size_of(in.dtype), in.element_count(),
                 reinterpret_cast<double*>(operands.workspace.data()));
        wide.run({{&source, 1}, {&result, 1}, operands.workspace.subspan(rest), operands.executor});
        map_elements<double>({ConstView{result, wide_out}, scalar_view(kZero), scalar_view(kZero)},
                             {operands.out[0], out}, [&](double x, double, double) {
                               return std::clamp(std::nearbyint(x), -most - 1, most);
                             });
      }};
}

}  // namespace

ResizeOptions resize_options_of(const Call& call) {
  ResizeOptions options = from_attributes(call.node);
  const Dims axes = checked_axes(call.node.get("axes", all_axes(call.rank())), call.rank());
  const std::vector<double> roi = call.reals(1);
  const std::vector<double> scales = call.reals(2);
  const Dims sizes = call.integers(3);
  if (axes.empty() || scales.size() + sizes.size() != axes.size() ||
      scales.empty() == sizes.empty()) {
    fail("it needs either scales or sizes, for ", axes.size(), " axes");
  }
  if (sizes.empty()) options.aspect = Aspect::stretch;
  const bool crops = options.coordinates == Coordinates::tf_crop_and_resize && !roi.empty();
  if (crops && roi.size() != 2 * axes.size()) fail("roi ", roi, " does not suit axes ", axes);
  const int always_from = call.rank() - 2;
  for (int axis = 0; axis < call.rank(); ++axis) {
    const size_t i = std::ranges::find(axes, axis) - axes.begin();
    if (i == axes.size()) continue;
    const int64_t size = call.shape()[axis];
    const bool stays = (sizes.empty() ? scales[i] == 1 : sizes[i] == size) &&
                       options.aspect == Aspect::stretch &&
                       (!crops || (roi[i] == 0 && roi[axes.size() + i] == 1));
    const bool is_last_chance = options.axes.empty() && axis == std::ranges::max(axes);
    if (stays && axis < always_from && !is_last_chance) continue;
    options.axes.push_back(axis);
    if (sizes.empty()) {
      options.scale.push_back(effective_scale(scales[i], size));
    } else {
      options.size.push_back(sizes[i]);
    }
    const auto last = static_cast<double>(size - 1);
    if (crops) options.box.push_back({roi[i] * last, roi[axes.size() + i] * last + 1});
  }
  return options;
}

std::span<const Operator> resize_operators() {
  static constexpr std::array kOperators{
      bound_operator("Resize", 1, 4, infer_resize, bind_resize, 0b1110)};
  return kOperators;
}

}  // namespace bandloom::graph
