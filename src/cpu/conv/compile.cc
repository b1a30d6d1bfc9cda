// From a problem to a program: the method of each part, strips and the workspace.
#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "core/memory_limit.h"
#include "cpu/conv/program.h"
#include "cpu/parallel.h"

namespace bandloom::detail {
namespace {

constexpr int64_t kLeastStrip = 24;
// Setting up a batch takes a few hundred cycles.
constexpr double kLeastBatchCycles = 6000;
constexpr int64_t kMostCheapRows = 8;

void make_method(ConvPart& part, const WindowProduct& problem, const ChosenMethod& chosen) {
  part.method = chosen.choice->make(problem);
  // With loading and storing.
  part.cycles =
      chosen.cycles + 0.5 * static_cast<double>(problem.groups * (problem.depth + problem.columns));
}

// The ring and the staging share half of L2.
void choose_strip(ConvPart& part, const WindowProduct& problem, const Choices& schedule) {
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

// Returns the bytes of a worker.
int64_t lay_out_workspace(ConvPart& part) {
  const int64_t span = part.y.reach({0, part.rows}).size();
  part.slides = span <= part.rows * part.y.taps.count;
  part.slots = part.slides ? span : part.rows * part.y.taps.count;
  const int64_t ring_pixels = part.x.reach({0, part.strip}).size();
  part.slot_stride = round_up_to_odd_lines(
      checked_bytes({ring_pixels, part.pixel_bytes}, "the workspace") + kConvRowSlack);
  Carver carver;
  part.ring_offset = carver.take(part.slots, part.slot_stride);
  part.tags_offset = carver.take(part.slots, sizeof(int64_t));
  part.driver = ConvDriver(*part.method, part.rows, part.strip, carver);
  return carver.size();
}

void lay_out_binding(ConvProgram& program) {
  Carver carver;
  carver.take(std::ssize(program.parts), sizeof(ConvOperands));
  for (ConvPart& part : program.parts) part.tables_offset = carver.take(part.method->table_bytes());
  program.binding_bytes = carver.size();
  for (ConvPart& part : program.parts) {
    part.packed_offset = carver.take(part.method->packed_bytes());
    program.packing_bytes = std::max(program.packing_bytes, packing_workspace(*part.method));
  }
  program.binding_bytes_with_weights = carver.size();
}

// Gives the problem its columns, and the part the order in which they are stored.
void arrange_columns(ConvPart& part, WindowProduct& problem, int64_t channels,
                     const ConvSettings& options) {
  // Phases with gapless channels store fastest, but a group's columns must stay together.
  const ShuffleOrder of_phases = options.groups == 1 ? ShuffleOrder::dcr : ShuffleOrder::crd;
  part.order = ColumnOrder::of(options.transposed ? of_phases : options.shuffle_order, channels,
                               part.y.block, part.x.block);
  if (options.transposed) problem.key.order = part.order;
  check_fits_in_memory(
      256 * static_cast<double>(channels) * static_cast<double>(part.y.block * part.x.block),
      "the workspace");
  const int64_t all_columns = channels * part.y.block * part.x.block;
  problem.columns = all_columns / options.groups;
  for (int64_t column = 0; options.transposed && column < all_columns; ++column) {
    problem.channels.push_back(column / part.order.per_channel % channels);
  }
}

void plan_part(ConvProgram& program, ConvPart& part, HeightWidth positions) {
  const auto& [input, weight_type, weight_shape, output, options, epilogue] = program.problem;
  const Machine& machine = program.machine;
  WindowProduct product{
      .y = part.y,
      .x = part.x,
      .positions = positions,
      .dtype = input.dtype,
      .out = output.dtype,
      .groups = options.groups,
      .depth = input.shape[1] / options.groups,
      .columns = 0,
      .weight_type = weight_type,
      .epilogue = epilogue,
      .key = {machine.isa, options.transposed, options.groups, part.y.taps, part.x.taps, {}, {}},
      .channels = {}};
  arrange_columns(part, product, output.shape[1], options);
  const Choices choices = product.choices(", of ", input, " to ", output);
  make_method(part, product, choose_method(product, options.winograd, choices));
  part.load = Converter(machine.isa, part.method->format().conversion);
  const Choices schedule = on_threads(choices, machine.max_workers);
  choose_strip(part, product, schedule);
  program.workspace = std::max(program.workspace, lay_out_workspace(part));
  part.workers = workers_for(
      schedule, part.cycles * static_cast<double>(output.shape[0] * positions[0] * positions[1]),
      machine.max_workers);
  program.workers = std::max(program.workers, part.workers);
}

}  // namespace

ChosenMethod choose_method(const WindowProduct& problem, bool allows_winograd,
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

ConvProgram::ConvProgram(const ConvProblem& given, const Machine& target)
    : problem(given), machine(target) {
  if (problem.output.element_count() == 0) return;
  const auto windows = [&](int axis) {
    return windows_of(axis, problem.input.shape[2 + axis], problem.weight_shape[2 + axis],
                      problem.settings);
  };
  for (const SlidingWindow& y : windows(0)) {
    for (const SlidingWindow& x : windows(1)) {
      const HeightWidth positions{y.positions({0, problem.output.shape[2]}, 1).size(),
                                  x.positions({0, problem.output.shape[3]}, 1).size()};
      if (positions[0] == 0 || positions[1] == 0) continue;
      ConvPart& part = parts.emplace_back();
      part.y = y;
      part.x = x;
      if (y.taps.count == 0 || x.taps.count == 0) part.y.taps.count = part.x.taps.count = 0;
      plan_part(*this, part, positions);
    }
  }
  lay_out_binding(*this);
}

size_t ConvProgram::byte_count() const {
  size_t bytes = sizeof(*this);
  for (const ConvPart& part : parts) {
    bytes += sizeof(part) + sizeof(ConvMethod) +
             sizeof(int64_t) * part.method->product().channels.size();
  }
  return bytes;
}

}  // namespace bandloom::detail
