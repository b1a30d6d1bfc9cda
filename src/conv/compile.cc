// From layouts to a program: checks, the method of each part, strips and the workspace.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "conv/program.h"
#include "core/arithmetic.h"
#include "core/checks.h"
#include "core/memory_limit.h"
#include "core/parallel.h"
#include "simd/epilogue_checks.h"

namespace bandloom::detail {
namespace {

// What a method may read past a row of the ring, or write past a staged one: the pixels that a
// depthwise kernel joins.
constexpr int64_t kRowSlack = 4 * kMaxLanes * kMaxLanes;
constexpr int64_t kLeastStrip = 24;
// Setting up a batch takes a few hundred cycles.
constexpr double kLeastBatchCycles = 6000;
constexpr int64_t kMostCheapRows = 8;

void make_method(ConvPart& part, const ConvProblem& problem, const ChosenMethod& chosen) {
  part.method = chosen.choice->make(problem);
  // With loading and storing.
  part.cycles =
      chosen.cycles + 0.5 * static_cast<double>(problem.groups * (problem.depth + problem.columns));
}

// The ring and the staging share half of L2.
void choose_strip(ConvPart& part, const ConvProblem& problem, const Choices& schedule) {
  const RowFormat& format = part.method->format();
  const int64_t tile = format.tile;
  part.pixel_bytes = problem.groups * format.group_elements * size_of(format.conversion.to);
  const int64_t per_position = part.pixel_bytes * (part.y.taps.count + tile - 1) * part.x.stride +
                               4 * format.staged_columns * tile;
  int64_t most = std::max(cpu_info().l2_bytes / 2 / per_position, kLeastStrip);
  if (tile > 1) most = format.batch / tile;
  const auto [height, width] = problem.positions;
  const auto in_tiles = [&](std::string_view knob, int64_t wanted, int64_t size) {
    const int64_t tiles = std::min(ceil_div(size, tile), wanted);
    return tile * schedule.size(knob, tiles, 1, std::min(ceil_div(size, tile), 4 * tiles));
  };
  // Equal strips, or one task would have most of the work.
  const int64_t strips = ceil_div(width, most + most / 4);
  part.strip = in_tiles("tiles across", ceil_div(ceil_div(width, strips), tile), width);
  const double row_cycles = part.cycles * static_cast<double>(part.strip * tile);
  const auto for_calls =
      static_cast<int64_t>(std::clamp<double>(kLeastBatchCycles / row_cycles, 1, kMostCheapRows));
  part.rows =
      in_tiles("tiles down", std::max(format.batch / (part.strip * tile), for_calls), height);
}

void lay_out_workspace(ConvPart& part) {
  const RowFormat& format = part.method->format();
  const int64_t span = part.y.reach({0, part.rows}).size();
  part.slides = span <= part.rows * part.y.taps.count;
  part.slots = part.slides ? span : part.rows * part.y.taps.count;
  const int64_t ring_pixels = part.x.reach({0, part.strip}).size();
  check_fits_in_memory(static_cast<double>(part.slots) * static_cast<double>(ring_pixels) *
                           static_cast<double>(part.pixel_bytes),
                       "the workspace");
  part.slot_stride = round_up_to_odd_lines(ring_pixels * part.pixel_bytes + kRowSlack);
  part.staging_stride = round_up_to_odd_lines(4 * part.strip * format.staged_columns + kRowSlack);
  const auto take = [&](int64_t bytes) {
    const int64_t offset = part.offsets.end;
    part.offsets.end += round_up(bytes, kCacheLine);
    return offset;
  };
  part.offsets.ring = take(part.slots * part.slot_stride);
  part.offsets.tags = take(8 * part.slots);
  part.offsets.taps = take(8 * part.rows * part.y.taps.count * part.x.taps.count);
  part.offsets.out_rows = take(8 * part.rows);
  part.offsets.staging = take(part.rows * part.staging_stride);
  part.offsets.method = take(part.method->workspace_size(part.rows * part.strip));
}

// Gives the problem its columns, and the part the order in which they are stored.
void arrange_columns(ConvPart& part, ConvProblem& problem, int64_t channels,
                     const ConvOptions& options) {
  // Phases with gapless channels store fastest, but a group's columns must stay together.
  const ShuffleOrder of_phases = options.groups == 1 ? ShuffleOrder::dcr : ShuffleOrder::crd;
  part.order = ColumnOrder::of(options.transposed ? of_phases : options.shuffle_order, channels,
                               part.y.block, part.x.block);
  if (options.transposed) problem.key.order = part.order;
  check_fits_in_memory(
      256 * static_cast<double>(channels) * static_cast<double>(part.y.block * part.x.block),
      "the workspace");
  problem.channels.resize(channels * part.y.block * part.x.block);
  problem.columns = std::ssize(problem.channels) / options.groups;
  for (int64_t column = 0; column < std::ssize(problem.channels); ++column) {
    problem.channels[column] =
        options.transposed ? column / part.order.per_channel % channels : column;
  }
}

int64_t taps_per_output(int axis, const Layout& weight, const ConvOptions& options) {
  const int64_t stride = options.transposed ? options.stride[axis] : 1;
  return ceil_div(weight.shape[2 + axis], stride / std::gcd(stride, options.dilation[axis]));
}

}  // namespace

ChosenMethod choose_method(const ConvProblem& problem, bool allows_winograd,
                           const Choices& choices) {
  std::array<ChosenMethod, 4> usable{};
  std::array<std::string_view, 4> names;
  size_t count = 0;
  size_t cheapest = 0;
  for (const auto* choice : {&kDirectMethod, &kInnerMethod, &kDepthwiseMethod, &kWinogradMethod}) {
    const double cycles = choice->cycles(problem);
    if (std::isinf(cycles) || (choice == &kWinogradMethod && !allows_winograd)) continue;
    usable[count] = {choice, cycles};
    names[count] = choice->name;
    if (cycles < usable[cheapest].cycles) cheapest = count;
    ++count;
  }
  return usable[choices.among("method", {names.data(), count}, cheapest)];
}

std::shared_ptr<const ConvProgram> compile(const Layout& input, const WeightStore& weights,
                                           const Layout& output, const ConvOptions& options) {
  const Layout& weight = weights.layout();
  check_layout(input, "x");
  check_matches(output, output.dtype, conv2d_shape(input.shape, weight.shape, options), "out");
  const int64_t depth = input.shape[1] / options.groups;
  check_product({"x", "weight", input.dtype, weight.dtype, output.dtype,
                 output.shape[1] * options.shuffle * options.shuffle,
                 depth * taps_per_output(0, weight, options) * taps_per_output(1, weight, options)},
                options.epilogue);
  auto program = std::make_shared<ConvProgram>();
  program->input = input;
  program->output = output;
  program->isa = active_isa();
  program->groups = options.groups;
  if (output.element_count() == 0) return program;

  std::vector<int32_t> zero_points = options.epilogue.quant.b_zero_point;
  if (std::ranges::count(zero_points, 0) == std::ssize(zero_points)) zero_points.clear();
  for (const SlidingWindow& y : windows_of(0, input.shape[2], weight.shape[2], options)) {
    for (const SlidingWindow& x : windows_of(1, input.shape[3], weight.shape[3], options)) {
      const HeightWidth positions{y.positions({0, output.shape[2]}, 1).size(),
                                  x.positions({0, output.shape[3]}, 1).size()};
      if (positions[0] == 0 || positions[1] == 0) continue;
      ConvPart& part = program->parts.emplace_back();
      part.y = y;
      part.x = x;
      if (y.taps.count == 0 || x.taps.count == 0) part.y.taps.count = part.x.taps.count = 0;
      ConvProblem problem{.y = part.y,
                          .x = part.x,
                          .positions = positions,
                          .dtype = input.dtype,
                          .out = output.dtype,
                          .groups = options.groups,
                          .depth = depth,
                          .columns = 0,
                          .epilogue = &options.epilogue,
                          .weights = &weights,
                          .key = {program->isa,
                                  options.transposed,
                                  options.groups,
                                  part.y.taps,
                                  part.x.taps,
                                  {},
                                  zero_points,
                                  {}},
                          .channels = {}};
      arrange_columns(part, problem, output.shape[1], options);
      const Choices choices = problem.choices(", of ", input, " to ", output);
      make_method(part, problem, choose_method(problem, options.winograd, choices));
      part.load = Converter(program->isa, part.method->format().conversion);
      const Choices schedule = choices.on_threads(options.max_workers);
      choose_strip(part, problem, schedule);
      lay_out_workspace(part);
      program->workspace = std::max(program->workspace, part.offsets.end);
      part.workers = schedule.workers(
          part.cycles * static_cast<double>(output.shape[0] * positions[0] * positions[1]),
          options.max_workers);
      program->workers = std::max(program->workers, part.workers);
    }
  }
  return program;
}

}  // namespace bandloom::detail
