// The launches whose threads read the input for themselves: gathers, long sums and picks.
#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "cuda/cost.h"
#include "cuda/resize/pass.h"

namespace bandloom::gpu {
namespace {

// Beyond this, two passes are always less work.
constexpr int64_t kMostGatheredTaps = 64;
// A longer sum would drift.
constexpr int64_t kMostTapsOfOneThread = 1024;

int64_t most_taps(const PassAxis& axis) {
  return axis.band != nullptr ? axis.band->max_taps : 1;
}

// The bytes that a pass must move, where taps may skip inputs.
double least_bytes(const Pass& pass) {
  const auto size = static_cast<double>(size_of(pass.from));
  const auto touched = [&](const PassAxis& axis) {
    const double per_sector =
        std::max(32 / (size * std::abs(static_cast<double>(axis.stride.in)) + 1e-9), 1.0);
    return static_cast<double>(axis.outputs) * std::min(axis.step(), axis.taps() + per_sector - 1);
  };
  return touched(pass.x) * touched(pass.y) * static_cast<double>(pass.channels.size) *
             pass.plane_count() * size +
         static_cast<double>(pass.result_bytes);
}

bool packs_channels(const Pass& pass, const Strides& strides, int64_t count) {
  return strides.channel == 1 && (pass.channels.size | strides.x | strides.y) % count == 0;
}

}  // namespace

Spread spread_of(int64_t inner, int64_t columns, int64_t rows, int64_t outer,
                 const std::vector<CarriedAxis>& planes, const DeviceFacts& gpu, Grid& grid) {
  Spread spread;
  spread.planes = planes_of(planes);
  const double across =
      static_cast<double>(inner) * static_cast<double>(columns) * static_cast<double>(outer);
  // A run of rows shares its index arithmetic, once every multiprocessor is full twice over.
  const double spare =
      across * static_cast<double>(rows) * spread.planes.count / (2048.0 * gpu.multiprocessors);
  const int64_t runs = ceil_div(rows, static_cast<int64_t>(std::clamp(spare, 1.0, 16.0)));
  const int in_plane = checked_count(across * static_cast<double>(runs), "threads for one plane");
  spread.inner = Divisor(inner);
  spread.columns = Divisor(columns);
  spread.runs = Divisor(runs);
  spread.outer = Divisor(outer);
  spread.run = static_cast<int>(ceil_div(rows, runs));
  spread.planes_in_slice =
      static_cast<int>(std::min<int64_t>(kMaxCount / in_plane, spread.planes.count));
  grid.blocks = ceil_div(int64_t{in_plane} * spread.planes_in_slice, kThreads);
  grid.slices = ceil_div(spread.planes.count, spread.planes_in_slice);
  return spread;
}

std::optional<Route> route_by_gathering(Pass pass, const DeviceFacts& gpu) {
  const int64_t most =
      pass.x.band != nullptr && pass.y.band != nullptr ? kMostGatheredTaps : kMostTapsOfOneThread;
  if (!pass.allows_first(pass.x) || most_taps(pass.x) * most_taps(pass.y) > most) return {};

  const int64_t count = gathered_channels(pass.from);
  // Without rows, further groups of channels take their place, and so share the table along x.
  if (pass.y.band == nullptr && pass.y.outputs == 1 && !pass.arithmetic->channel_axis &&
      pass.channels.size % count == 0 && !has_channels_inside(pass, pass.in())) {
    const Offsets stride = pass.channels.stride;
    pass.y = {nullptr, -1, pass.channels.size / count, {count * stride.in, count * stride.out}};
    pass.channels.size = count;
  }
  const int64_t groups = ceil_div(pass.channels.size, count);
  const bool is_inside =
      has_channels_inside(pass, pass.in()) && has_channels_inside(pass, pass.out());
  GatherJob job;
  job.packs_reads = packs_channels(pass, pass.in(), count) &&
                    (pass.x.band == nullptr || !pass.x.band->reads_fill());
  job.packs_writes = packs_channels(pass, pass.out(), count);
  Grid grid;
  job.spread = spread_of(is_inside ? groups : 1, pass.x.outputs, pass.y.outputs,
                         is_inside ? 1 : groups, pass.planes, gpu, grid);

  const auto channels = static_cast<double>(count);
  const auto wavefronts = [&](const Strides& strides, DType dtype, bool packs, double step) {
    const double between_lanes = is_inside && groups > 1
                                     ? channels * static_cast<double>(strides.channel)
                                     : step * static_cast<double>(strides.x);
    return wavefronts_of(between_lanes * static_cast<double>(size_of(dtype))) *
           (packs ? 1 : std::min(channels, static_cast<double>(pass.channels.size)));
  };
  const double run = job.spread.run;
  const double blocks = static_cast<double>(grid.blocks) * grid.slices;
  const double row = 25 + pass.x.taps() * (20 + channels * (job.packs_reads ? 2 : 7));
  const BlockWork work{
      .instructions = kThreads * (150 + run * (45 + channels * (job.packs_writes ? 4 : 8) +
                                               pass.y.taps() * (row + 2 * channels))),
      .wavefronts = 1.0 * kThreads / kWarp * run *
                    (pass.y.taps() * pass.x.taps() *
                         (1 + wavefronts(pass.in(), pass.from, job.packs_reads, pass.x.step())) +
                     2 * wavefronts(pass.out(), pass.to, job.packs_writes, 1)),
      .bytes = 1.1 * least_bytes(pass) / blocks,
      .latency = kMissLatency * (1 + run * std::min(pass.y.taps(), pass.y.step() + 0.5) *
                                         std::ceil(pass.x.taps() / 4)),
      .most_resident = 3};
  return Route{"gather", cycles_of(gpu, blocks, work),
               [=](Program& program, const Choices&) mutable {
                 job.filter = pass.filtering(program.tables(), true);
                 program.add(job, grid, pass.result_bytes,
                             concat("vector units, gather: up to ", most_taps(pass.y), " by ",
                                    most_taps(pass.x), " taps"));
               }};
}

Route route_by_long_taps(Pass pass, const DeviceFacts& gpu) {
  if (pass.x.band == nullptr) std::swap(pass.x, pass.y);
  pass.planes.insert(pass.planes.begin(), {pass.y.outputs, pass.y.stride});
  pass.y = {};
  const int64_t lanes =
      has_channels_inside(pass, pass.in()) ? std::min<int64_t>(pass.channels.size, kWarp) : 1;
  const auto wanted =
      static_cast<uint64_t>(std::clamp<int64_t>(most_taps(pass.x) / 8, 1, kThreads / lanes));
  const auto parts = static_cast<int64_t>(std::bit_floor(wanted));
  const int64_t groups = ceil_div(pass.channels.size, lanes);
  const int64_t teams_in_block = kThreads / (lanes * parts);
  const double teams =
      static_cast<double>(groups) * static_cast<double>(pass.x.outputs) * pass.plane_count();
  const double blocks = std::ceil(teams / static_cast<double>(teams_in_block));

  const double taps = std::ceil(pass.x.taps() / static_cast<double>(parts));
  const auto size = static_cast<double>(size_of(pass.from));
  // Lanes beyond a team read another part of the input.
  const double lines = std::max(
      wavefronts_of(size * static_cast<double>(lanes > 1 ? pass.in().channel : pass.in().x)),
      kWarp / static_cast<double>(lanes * parts));
  const BlockWork work{.instructions = kThreads * (150 + 16 * taps + 12 * std::log2(parts)),
                       .wavefronts = 1.0 * kThreads / kWarp * taps * 2 * lines,
                       .bytes = 1.1 * least_bytes(pass) / blocks,
                       .latency = kMissLatency * (2 + std::ceil(taps / 4)),
                       .most_resident = 6};
  return {
      "long taps", cycles_of(gpu, blocks, work), [=](Program& program, const Choices&) {
        checked_count(teams, "outputs for one long filter");
        const LongTapsJob job{.at = {},
                              .filter = pass.filtering(program.tables(), false),
                              .lanes = Divisor(lanes),
                              .parts = Divisor(parts),
                              .channel_groups = Divisor(groups),
                              .outputs = Divisor(pass.x.outputs),
                              .teams_in_block = static_cast<int>(teams_in_block),
                              .planes = planes_of(merged(pass.planes, true))};
        program.add(
            job,
            {.blocks = static_cast<uint32_t>(blocks), .shared_bytes = kThreads * sizeof(float)},
            pass.result_bytes,
            concat("vector units, long taps: up to ", most_taps(pass.x), " in ", parts, " parts"));
      }};
}

void add_picking(Program& program, const InlineLayout& input, const InlineLayout& output,
                 std::span<const ResizedAxis* const> resized, std::span<const std::byte> fill,
                 int64_t alignment) {
  // As bytes, the elements and the channels that continue them are one carried axis.
  const auto as_bytes = [](InlineLayout layout) {
    layout.shape.push_back(size_of(layout.dtype));
    layout.byte_strides.push_back(1);
    layout.dtype = DType::u8;
    return layout;
  };
  const Arithmetic none;
  Pass pass(as_bytes(input), as_bytes(output), resized, none);
  if (pass.channels.stride.in != 1 || pass.channels.stride.out != 1) {
    pass.planes.insert(pass.planes.begin(), std::exchange(pass.channels, {}));
    pass.planes = merged(pass.planes, false);
  }
  int64_t bits = 16 | alignment | pass.channels.size;
  const auto for_each_stride = [&](const auto& visit) {
    for (PassAxis* axis : {&pass.x, &pass.y}) visit(axis->stride);
    for (CarriedAxis& axis : pass.planes) visit(axis.stride);
  };
  for_each_stride([&](Offsets stride) { bits |= stride.in | stride.out; });
  PickJob job;
  job.unit = 1 << std::countr_zero(static_cast<uint64_t>(bits));
  for_each_stride([&](Offsets& stride) { stride = {stride.in / job.unit, stride.out / job.unit}; });

  const auto sources_of = [&](const PassAxis& axis) -> Table<int> {
    if (axis.band == nullptr) return {};
    checked_count(static_cast<double>(axis.inputs()), "entries on an axis");
    std::vector<int> sources;
    sources.reserve(axis.band->taps.size());
    for (const detail::Taps& taps : axis.band->taps)
      sources.push_back(static_cast<int>(axis.band->source_of(taps.first)));
    return program.tables().add(sources);
  };
  const int64_t depth = pass.channels.size / job.unit;
  const int64_t count = picked_units(job.unit);
  job.x = sources_of(pass.x);
  job.y = sources_of(pass.y);
  job.depth = Divisor(depth);
  job.row_units = checked_count(static_cast<double>(depth) * static_cast<double>(pass.x.outputs),
                                "elements in a row");
  job.rows = checked_count(static_cast<double>(pass.y.outputs), "entries on an axis");
  job.in = pass.in();
  job.out = pass.out();
  int64_t steps = job.row_units | job.out.y;
  for (const CarriedAxis& axis : pass.planes) steps |= axis.stride.out;
  job.packs = job.out.x == depth && steps % count == 0 && alignment >= count * job.unit;
  const std::span filled = std::as_writable_bytes(std::span(job.fill));
  for (size_t at = 0; at < filled.size(); at += fill.size()) {
    std::memcpy(&filled[at], fill.data(), fill.size());
  }
  Grid grid;
  job.spread = spread_of(1, ceil_div(job.row_units, count), job.rows, 1, pass.planes,
                         program.gpu().facts(), grid);
  program.add(job, grid, pass.result_bytes,
              concat("vector units, pick: ", job.unit * (job.packs ? count : 1), " bytes a store"));
}

}  // namespace bandloom::gpu
