// A resize is one pass for each axis, with f32 between them.
#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include "ascend/passes.h"
#include "ascend/planners.h"

namespace bandloom::ascend {
namespace {

// Half of the smallest L2 cache of an A2. The planes go through all passes in chunks of this much.
constexpr int64_t kBytesInFlight = 48 << 20;

enum class Path : uint8_t { by_cost, vector, cube, one_buffer, dense };
constexpr std::array<std::string_view, 5> kPathNames{"by cost", "Vector", "Cube",
                                                     "Cube with one buffer", "dense Cube"};

struct ResizedAxis {
  int place;  ///< among the axes in memory
  Weights weights;
};

struct Route {
  std::vector<Pass> passes;
  std::vector<Method> methods;
  double cycles = 0;
};

Weights weights_of(const detail::Band& band) {
  check_count(band.in_size, INT32_MAX, "inputs on an axis");
  check_count(band.out_size(), INT32_MAX, "outputs on an axis");
  Weights weights{.entries = {}, .inputs = band.in_size};
  for (const detail::Taps& taps : band.taps) {
    // Around an edge, several taps may read one input.
    std::map<int64_t, double> merged;
    for (int64_t tap = 0; tap < taps.count; ++tap)
      merged[band.source_of(taps.first + tap)] += band.weights[taps.offset + tap];
    merged.erase(detail::kFill);
    for (const auto& [input, weight] : merged)
      weights.entries.push_back({static_cast<int>(input), static_cast<float>(weight)});
    weights.starts.push_back(std::ssize(weights.entries));
  }
  return weights;
}

Method best_method(const Pass& pass, Path path) {
  std::optional<Method> cube;
  if (path != Path::vector)
    cube = by_cube(pass, {path != Path::dense, path >= Path::one_buffer ? 1 : 2});
  if (cube && path != Path::by_cost) return *cube;
  Method best = by_rows(pass);
  for (const std::optional<Method>& other : {by_filter(pass), cube}) {
    if (other && other->cycles < best.cycles) best = *other;
  }
  return best;
}

int64_t product_of(std::span<const int64_t> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

Route route_of(const std::vector<const ResizedAxis*>& axes, Dims sizes, Type from, Type to,
               Path path) {
  Route route;
  for (const ResizedAxis* axis : axes) {
    const bool is_last = axis == axes.back();
    route.passes.push_back({&axis->weights,
                            product_of(std::span(sizes).first(axis->place)),
                            product_of(std::span(sizes).subspan(axis->place + 1)),
                            std::exchange(from, Type::f32),
                            {.type = is_last ? to : Type::f32},
                            !is_last});
    route.cycles += route.methods.emplace_back(best_method(route.passes.back(), path)).cycles;
    sizes[axis->place] = axis->weights.outputs();
  }
  return route;
}

// Up to three axes are tried in every order.
Route best_route(const std::vector<ResizedAxis>& axes, const Dims& sizes, Type from, Type to,
                 Path path) {
  std::vector<const ResizedAxis*> order;
  order.reserve(axes.size());
  for (const ResizedAxis& axis : axes) order.push_back(&axis);
  Route best = route_of(order, sizes, from, to, path);
  while (axes.size() <= 3 && std::ranges::next_permutation(order).found) {
    Route route = route_of(order, sizes, from, to, path);
    if (route.cycles < best.cycles) best = std::move(route);
  }
  return best;
}

// `outer` is the planes that no pass mixes.
void add_launches(Program& program, const Route& route, int64_t outer, int64_t in_bytes,
                  int64_t out_bytes) {
  std::array<int64_t, 2> between{};
  for (size_t i = 0; i + 1 < route.passes.size(); ++i) {
    const Pass& pass = route.passes[i];
    between[i % 2] =
        std::max(between[i % 2], pass.planes / outer * pass.weights->outputs() * pass.length * 4);
  }
  const int64_t in_flight = between[0] + between[1];
  const int64_t most =
      in_flight == 0 ? outer : std::clamp<int64_t>(kBytesInFlight / in_flight, 1, outer);
  const int64_t chunk = ceil_div(outer, ceil_div(outer, most));
  const std::array places{kWorkspace + program.reserve(chunk * between[0]),
                          kWorkspace + program.reserve(chunk * between[1])};
  std::vector<AnyJob> jobs;
  jobs.reserve(route.methods.size());
  float gain = 1;
  for (size_t i = 0; i < route.methods.size(); ++i)
    jobs.push_back(route.methods[i].prepare(program, route.passes[i].planes / outer * chunk, gain));
  for (int64_t first = 0; first < outer; first += chunk) {
    for (size_t i = 0; i < jobs.size(); ++i) {
      const Pass& pass = route.passes[i];
      set_planes(jobs[i], pass, pass.planes / outer * std::min(chunk, outer - first));
      Places& at = std::visit([](auto& job) -> Places& { return job.at; }, jobs[i]);
      at.in = i == 0 ? kInput + first * (in_bytes / outer) : places[(i - 1) % 2];
      at.out = i + 1 == jobs.size() ? kOutput + first * (out_bytes / outer) : places[i % 2];
      program.add(jobs[i], concat(pass.weights->inputs, " to ", pass.weights->outputs(), ": ",
                                  route.methods[i].description));
    }
  }
}

void check_takes(const ResizeOptions& options) {
  if (options.alpha || options.linear_light || options.fill != 0 || !options.gain.empty() ||
      !options.offset.empty()) {
    fail<UnsupportedError>(
        "an NPU resizes without alpha, linear_light, gain, offset, or a fill but 0");
  }
}

bool lies_channels_last(const InlineLayout& layout) {
  return layout.rank() >= 3 &&
         have_same_places(layout, InlineLayout::channels_last(layout.dtype, layout.shape));
}

}  // namespace

bool has_channels_last(const InlineLayout& layout) {
  return lies_channels_last(layout) &&
         !have_same_places(layout, InlineLayout::contiguous(layout.dtype, layout.shape));
}

Program plan_resize(const Npu& npu, const detail::ResizeProblem& problem) {
  const InlineLayout& input = problem.input;
  const InlineLayout& output = problem.output;
  const Type from = type_of(input, "x");
  const Type to = type_of(output, "out");
  check_takes(problem.options);
  const bool is_channels_last = (has_channels_last(input) || has_channels_last(output)) &&
                                lies_channels_last(input) && lies_channels_last(output);
  if (!is_channels_last) {
    check_contiguous(input, "x");
    check_contiguous(output, "out");
  }
  Program program(npu, {input}, output);
  if (output.element_count() == 0) return program;

  Dims sizes(input.shape.begin(), input.shape.end());
  if (is_channels_last) std::rotate(sizes.begin() + 1, sizes.begin() + 2, sizes.end());
  std::vector<ResizedAxis> axes;
  bool picks = true;
  for (const detail::AxisGeometry& geometry : problem.axes) {
    const detail::Band band = problem.band_of(geometry);
    if (band.is_identity() && !(axes.empty() && &geometry == &problem.axes.back())) continue;
    const int axis = geometry.axis;
    const int place = !is_channels_last || axis == 0 ? axis
                      : axis == 1                    ? input.rank() - 1
                                                     : axis - 1;
    axes.push_back({place, weights_of(band)});
    picks &= band.is_pick();
  }

  // The Cube would spread a NaN, where a copy promises not to.
  const Path usual = picks || is_channels_last ? Path::vector : Path::by_cost;
  const auto choices = detail::Choices::of("resize on an NPU: ", input, " to ", output);
  const Path path =
      picks ? usual
            : static_cast<Path>(choices.among("path", kPathNames, static_cast<size_t>(usual)));
  const int outermost = std::ranges::min(axes, {}, &ResizedAxis::place).place;
  add_launches(program, best_route(axes, sizes, from, to, path),
               product_of(std::span(sizes).first(outermost)), input.byte_count(),
               output.byte_count());
  return std::move(program).finish();
}

}  // namespace bandloom::ascend
