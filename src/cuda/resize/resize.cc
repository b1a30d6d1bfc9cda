// From a problem to its launches. A launch takes one or two axes, so more go through the workspace.
#include "cuda/resize/resize.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/element.h"
#include "ops/resize/conventions.h"

namespace bandloom::gpu {
namespace {

using detail::Direction;
using detail::ResizeProblem;
using Group = std::vector<const ResizedAxis*>;

bool decodes_pixels(const ResizeProblem& problem, const std::vector<ResizedAxis>& resized) {
  return (problem.options.alpha || problem.options.linear_light) &&
         std::ranges::any_of(resized, [](const ResizedAxis& axis) { return !axis.band.is_pick(); });
}

std::optional<int> channel_axis_of(const ResizeProblem& problem) {
  const std::optional<int> axis = problem.options.channel_axis;
  return axis && *axis < 0 ? *axis + problem.input.rank() : axis;
}

// Pairs of axes, from the innermost in memory. Those that shrink the most go first.
std::vector<Group> groups_of(const InlineLayout& input, const std::vector<ResizedAxis>& resized) {
  Group axes;
  for (const ResizedAxis& axis : resized) {
    // Of two axes, one that stays is still worth a place in a strip.
    if (resized.size() == 2 || !axis.band.is_identity()) axes.push_back(&axis);
  }
  std::ranges::stable_sort(
      axes, {}, [&](const ResizedAxis* axis) { return std::abs(input.byte_strides[axis->index]); });
  std::vector<Group> groups(axes.empty() ? 1 : 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    (i % 2 == 0 ? groups.emplace_back() : groups.back()).push_back(axes[i]);
  }
  std::ranges::stable_sort(groups, {}, [](const Group& group) {
    double growth = 1;
    for (const ResizedAxis* axis : group) {
      growth *=
          static_cast<double>(axis->band.out_size()) / static_cast<double>(axis->band.in_size);
    }
    return growth;
  });
  return groups;
}

InlineLayout layout_after(const InlineLayout& input, const Group& group, DType dtype) {
  Shape shape = input.shape;
  for (const ResizedAxis* axis : group) shape[axis->index] = axis->band.out_size();
  return InlineLayout::like(input, dtype, shape);
}

class ResizePlanner {
 public:
  ResizePlanner(PlannedResize& planned, std::string_view method)
      : problem_(planned.problem),
        program_(planned.program),
        gpu_(program_.gpu().facts()),
        method_(method),
        resized_(resized_axes(problem_)),
        last_(arithmetic_of(problem_, resized_)),
        earlier_(last_) {
    earlier_.affine.clear();
    earlier_.channel_axis.reset();
    Dims taps;
    for (const ResizedAxis& axis : resized_) taps.push_back(axis.band.max_taps);
    choices_ = Choices::of("resize on ", std::string_view(gpu_.name), ": ", problem_.input, " to ",
                           problem_.output, ", taps ", taps, last_.as_pillow ? ", as Pillow" : "");
  }

  void add_picks(int64_t alignment) {
    std::array<std::byte, sizeof(double)> fill{};
    detail::store_element(problem_.options.fill, fill.data(), problem_.input.dtype);
    const std::span one(fill.data(), size_of(problem_.input.dtype));
    for_each_group(problem_.input, problem_.output, problem_.input.dtype,
                   [&](const InlineLayout& input, const InlineLayout& output, const Group& group,
                       bool) { add_picking(program_, input, output, group, one, alignment); });
  }

  void add_sums() {
    for (const DType dtype : {problem_.input.dtype, problem_.output.dtype}) {
      if (dtype != DType::f64) continue;
      fail<UnsupportedError>("on a GPU, only the nearest filters take float64; use float32");
    }
    const bool decodes = decodes_pixels(problem_, resized_);
    const auto as_floats = [&](const InlineLayout& layout) {
      return decodes ? InlineLayout::like(layout, DType::f32, layout.shape) : layout;
    };
    const InlineLayout read = part_that_is_read();
    const InlineLayout first = as_floats(read);
    const InlineLayout last = as_floats(problem_.output);
    if (decodes) add_pixels(read, first, false);
    for_each_group(
        first, last, between(),
        [&](const InlineLayout& input, const InlineLayout& output, const Group& group,
            bool is_last) {
          const Arithmetic& sums = is_last && !decodes ? last_ : earlier_;
          const Choices choices =
              is_last || group.empty() ? choices_ : choices_.with(", axis ", group[0]->index);
          choose(routes_for(input, output, group, sums), choices).add_to(program_, choices);
        });
    if (decodes) add_pixels(last, problem_.output, true);
  }

 private:
  // A launch along one axis would otherwise filter the rows that a crop or a box leaves out. The
  // innermost axis stays whole, and so aligned.
  InlineLayout part_that_is_read() {
    InlineLayout input = problem_.input;
    const auto innermost = std::ranges::min_element(resized_, {}, [&](const ResizedAxis& axis) {
      return std::abs(input.byte_strides[axis.index]);
    });
    for (ResizedAxis& axis : resized_) {
      Band& band = axis.band;
      const Range read = band.positions({0, band.out_size()});
      if (&axis == &*innermost || !band.source.empty() || read.size() == 0) continue;
      for (detail::Taps& taps : band.taps) taps.first -= read.begin;
      band.in_size = input.shape[axis.index] = read.size();
      band.measure();
      program_.skip_input(read.begin * input.byte_strides[axis.index]);
    }
    return input;
  }

  DType between() const { return last_.as_pillow ? DType::u8 : DType::f32; }

  template <class Visit>
  void for_each_group(InlineLayout input, const InlineLayout& output, DType dtype,
                      const Visit& visit) const {
    const std::vector<Group> groups = groups_of(input, resized_);
    for (const Group& group : groups) {
      const bool is_last = &group == &groups.back();
      InlineLayout result = is_last ? output : layout_after(input, group, dtype);
      visit(input, result, group, is_last);
      input = std::move(result);
    }
  }

  Route choose(const std::vector<Route>& routes, const Choices& choices) const {
    std::vector<std::string_view> names;
    names.reserve(routes.size());
    for (const Route& route : routes) names.push_back(route.name);
    auto untuned = std::ranges::find(routes, method_, &Route::name);
    if (untuned == routes.end()) untuned = std::ranges::min_element(routes, {}, &Route::cycles);
    return routes[choices.among("method", names, untuned - routes.begin())];
  }

  std::vector<Route> routes_for(const InlineLayout& input, const InlineLayout& output,
                                const Group& group, const Arithmetic& sums) const {
    const Pass pass(input, output, group, sums);
    std::vector<Route> routes;
    for (auto& route :
         std::array{route_by_strips(pass, true, gpu_), route_by_strips(pass, false, gpu_),
                    route_by_band_blocks(pass, gpu_), route_by_gathering(pass, gpu_)}) {
      if (route) routes.push_back(std::move(*route));
    }
    if (group.size() == 1) routes.push_back(route_by_long_taps(pass, gpu_));
    for (size_t i = 0; i < 2 && group.size() == 2; ++i) {
      const bool is_x = group[i]->index == pass.x.index;
      if (!pass.allows_first(is_x ? pass.x : pass.y)) continue;
      routes.push_back(two_launches(input, output, {group[i]}, {group[1 - i]}, sums));
      routes.back().name = is_x ? "two launches, columns first" : "two launches, rows first";
    }
    return routes;
  }

  Route two_launches(const InlineLayout& input, const InlineLayout& output, const Group& first,
                     const Group& second, const Arithmetic& sums) const {
    const InlineLayout middle = layout_after(input, first, between());
    const std::array routes{routes_for(input, middle, first, earlier_),
                            routes_for(middle, output, second, sums)};
    const std::array axes{first[0]->index, second[0]->index};
    return {{},
            choose(routes[0], {}).cycles + choose(routes[1], {}).cycles,
            [=, this](Program& program, const Choices& choices) {
              for (size_t i = 0; i < 2; ++i) {
                const Choices own = choices.with(", axis ", axes[i], " alone");
                choose(routes[i], own).add_to(program, own);
              }
            }};
  }

  void add_pixels(const InlineLayout& input, const InlineLayout& output, bool encodes) {
    const auto reads_fill = [](const ResizedAxis& axis) { return axis.band.reads_fill(); };
    if (last_.fill != 0 && std::ranges::any_of(resized_, reads_fill)) {
      fail<UnsupportedError>("on a GPU, alpha and linear_light take no fill but 0");
    }
    Arithmetic sums = encodes ? last_ : earlier_;
    sums.channel_axis = channel_axis_of(problem_).value_or(-1);
    Pass pass(input, output, {}, sums);
    for (PassAxis* axis : {&pass.y, &pass.x}) {
      pass.planes.insert(pass.planes.begin(), {axis->outputs, axis->stride});
    }
    const PixelJob job{.at = {},
                       .filter = pass.filtering(program_.tables(), false),
                       .encodes = encodes,
                       .alpha = problem_.options.alpha,
                       .linear_light = problem_.options.linear_light,
                       .white = static_cast<float>(detail::full_scale(problem_.input.dtype)),
                       .pixels = planes_of(pass.planes)};
    program_.add(
        job, {.blocks = static_cast<uint32_t>(ceil_div(job.pixels.count, kThreads))},
        pass.result_bytes,
        concat("vector units, pixels: ", encodes ? "encode" : "decode", " alpha and light"));
  }

  const ResizeProblem& problem_;
  Program& program_;
  const DeviceFacts& gpu_;
  std::string_view method_;
  std::vector<ResizedAxis> resized_;
  Arithmetic last_;  // of the launch that writes the output
  Arithmetic earlier_;
  Choices choices_;
};

}  // namespace

std::vector<ResizedAxis> resized_axes(const ResizeProblem& problem) {
  std::vector<ResizedAxis> resized;
  for (const detail::AxisGeometry& axis : problem.axes) {
    checked_count(static_cast<double>(std::max(axis.in_size, axis.crop.size())),
                  "entries on an axis");
    resized.push_back({axis.axis, problem.band_of(axis)});
  }
  return resized;
}

Arithmetic arithmetic_of(const ResizeProblem& problem, const std::vector<ResizedAxis>& resized) {
  const ResizeOptions& options = problem.options;
  const DType dtype = problem.input.dtype;
  const bool is_forward = problem.direction == Direction::forward;
  std::vector<size_t> filtered;
  for (size_t i = 0; i < resized.size(); ++i) {
    if (!resized[i].band.is_pick()) filtered.push_back(i);
  }
  Arithmetic sums;
  sums.as_pillow = options.convention == Convention::pillow && is_forward && dtype == DType::u8 &&
                   filtered.size() <= 2 && !decodes_pixels(problem, resized);
  if (filtered.size() == 2 && is_forward) {
    const detail::AxisGeometry& height = problem.axes[filtered[0]];
    const detail::AxisGeometry& width = problem.axes[filtered[1]];
    if (sums.as_pillow) {
      sums.first_axis =
          (pillow_goes_width_first(height, width, options.version) ? width : height).axis;
    } else if (options.convention == Convention::torch && options.filter == Filter::linear &&
               !options.antialias && !detail::is_integer(dtype)) {
      sums.first_axis = width.axis;  // as torch, whose order decides the result where a sum cancels
    }
  }
  const size_t entries = std::max(options.gain.size(), options.offset.size());
  const auto entry = [](const std::vector<double>& values, size_t i, double otherwise) {
    return static_cast<float>(values.empty() ? otherwise : values[i % values.size()]);
  };
  for (size_t i = 0; i < entries; ++i)
    sums.affine.push_back({entry(options.gain, i, 1), entry(options.offset, i, 0)});
  if (entries > 1) sums.channel_axis = channel_axis_of(problem);
  sums.allows_fixed_point =
      options.fixed_point || (problem.output.dtype == DType::u8 && entries == 0);
  if (!problem.only_picks()) {
    std::array<std::byte, sizeof(double)> fill{};
    detail::store_element(options.fill, fill.data(), dtype);
    sums.fill = static_cast<float>(detail::load_element(fill.data(), dtype));
  }
  return sums;
}

PlannedResize::PlannedResize(const detail::ResizeArguments& arguments, const Target& planned_for,
                             std::string_view method)
    : problem(arguments), target(planned_for), program(*target.gpu) {
  check_aligned(problem.input, nullptr, "the input");
  check_aligned(problem.output, nullptr, "out");
  if (problem.output.element_count() == 0) return;
  ResizePlanner planner(*this, method);
  problem.only_picks() ? planner.add_picks(target.variant) : planner.add_sums();
  target.gpu->check_fits(static_cast<double>(program.workspace_size()), "the workspace");
}

std::string PlannedResize::explain() const {
  return concat(problem.input.dtype, ' ', problem.input.shape, " to ", problem.output.dtype, ' ',
                problem.output.shape, " on ", target.gpu->facts().name, '\n', program.explain());
}

std::shared_ptr<const PlannedResize> cached_resize(const Gpu& gpu,
                                                   const detail::ResizeArguments& arguments,
                                                   const void* input, const void* output) {
  check_aligned(arguments.input, input, "the input");
  check_aligned(arguments.output, output, "out");
  const int alignment =
      detail::is_nearest(arguments.options.filter) ? alignment_of(input, output) : 16;
  return cached<PlannedResize>(arguments, {&gpu, alignment});
}

void run_resize(Call& call, const InlineConstView& input, const InlineView& output,
                const ResizeOptions& options, Direction direction) {
  const auto planned = cached_resize(call.gpu(), {input.layout, output.layout, options, direction},
                                     input.data, output.data);
  detail::check_disjoint(input, output);
  call.run(planned->program, call.read(input).data, call.write(output).data);
}

}  // namespace bandloom::gpu
