#include "cuda/resize/strips.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <numeric>

namespace bandloom::gpu {
namespace {

// With a third more, three blocks still fit the smallest multiprocessor, of 100 KiB.
constexpr int64_t kWantedSharedBytes = 24 << 10;
// A longer sum would drift.
constexpr int64_t kMostStripTaps = 1024;
constexpr double kCachedBytes = 32 << 20;

double real(int64_t number) {
  return static_cast<double>(number);
}

// For rows of `pixels` by `depth` elements of a tensor whose rows have `row_pixels`.
RowOrder row_order(const Pass& pass, const Strides& strides, int64_t row_pixels, int64_t pixels,
                   int64_t depth) {
  const int64_t channels = pass.channels.size;
  const bool is_inside = depth > 1 && has_channels_inside(pass, strides);
  const auto in_quads = [](auto... counts) { return (counts | ...) % kQuad == 0; };
  const bool packs =
      is_inside ? strides.channel == 1 && (in_quads(depth, channels, strides.x) ||
                                           (depth == channels && strides.x == channels &&
                                            in_quads(row_pixels * channels, pixels * channels)))
                : strides.x == 1 && in_quads(row_pixels, pixels, depth > 1 ? strides.channel : 0);
  return {Divisor(is_inside ? depth : pixels), is_inside, packs && in_quads(strides.y)};
}

bool fits_32_bits(const Strides& strides, int64_t pixels, int64_t depth) {
  return std::abs(real(strides.x)) * real(pixels - 1) +
             std::abs(real(strides.channel)) * real(depth - 1) <
         kMaxCount;
}

bool cut_across(const Pass& pass, int64_t width, int64_t depth, Strips& strips) {
  strips.width = static_cast<int>(width);
  strips.depth = static_cast<int>(depth);
  strips.across_channels = Divisor(ceil_div(pass.channels.size, depth));
  strips.across_x = Divisor(ceil_div(pass.x.outputs, width));
  strips.elements = Divisor(width * depth);
  strips.writes = row_order(pass, pass.out(), pass.x.outputs, width, depth);
  return fits_32_bits(pass.out(), width, depth);
}

// What memory moves for one row of a strip.
double bytes_of_row(const Strips& strips, const RowOrder& order, const Strides& strides,
                    DType dtype, double pixels, bool is_ragged) {
  const double size = real(size_of(dtype));
  const double pixel_step = std::abs(real(strides.x)) * size;
  if (!order.has_channels_inside) {
    const double run = pixels * std::min(pixel_step, 32.0);
    return strips.depth * (strips.across_x.value() == 1 ? run : bytes_of_run(run, is_ragged));
  }
  if (strips.across_channels.value() == 1) return bytes_of_run(pixels * pixel_step, is_ragged);
  return pixels * bytes_of_run(strips.depth * std::abs(real(strides.channel)) * size,
                               static_cast<int64_t>(pixel_step) % 32 != 0);
}

// Of a warp's access to elements of a row, whose pixels lie `step` apart.
double wavefronts_in_row(const Strips& strips, const RowOrder& order, const Strides& strides,
                         DType dtype, double step, bool is_packed) {
  const double size = real(size_of(dtype));
  const double elements = is_packed ? kQuad : 1;
  const double between_pixels = step * real(strides.x) * size * elements;
  if (!order.has_channels_inside) return wavefronts_of(between_pixels);
  return std::min(wavefronts_of(between_pixels / strips.depth),
                  std::max(kWarp * elements / strips.depth, wavefronts_of(size * elements)));
}

StripWork traffic_of(const Pass& pass, const Strips& strips) {
  const double pixels = std::min<double>(strips.width, real(pass.x.outputs));
  const double inputs =
      std::min((pixels - 1) * pass.x.step() + pass.x.taps(), real(pass.x.inputs()));
  StripWork work;
  work.per_input_row.bytes = bytes_of_row(strips, strips.reads, pass.in(), pass.from, inputs, true);
  work.per_output_row.bytes = bytes_of_row(strips, strips.writes, pass.out(), pass.to, pixels,
                                           pass.out().y * size_of(pass.to) % 32 != 0) +
                              4 * (2 + pass.y.taps());
  work.once = {.instructions = 200 * kThreads,
               .bytes = pixels * 4 * (2 + pass.x.taps()),
               .latency = 2 * kMissLatency};
  return work;
}

double instructions_to_widen(const Pass& pass) {
  if (pass.from == DType::f32 || pass.arithmetic->as_pillow) return 0;
  return pass.from == DType::u8 || pass.from == DType::u16 ? 2 : 1;
}

StripWork columns_first_work(const Pass& pass, const Strips& strips) {
  StripWork work = ring_work(pass, strips, kThreads);
  const double taps = pass.x.taps();
  const double items = real(strips.elements.value()) / kFirstRows;
  work.per_input_row.instructions =
      items * (90 + taps * (10 + kFirstRows * (3 + instructions_to_widen(pass))));
  work.per_input_row.wavefronts =
      items / kWarp *
      (2 + kFirstRows +
       taps * (1 + kFirstRows * wavefronts_in_row(strips, strips.reads, pass.in(), pass.from,
                                                  pass.x.step(), false)));
  const double rows_in_batch = std::max(strips.batch * pass.y.step(), 1.0);
  work.per_input_row.latency = std::ceil(items * rows_in_batch / kThreads) / rows_in_batch *
                               (kMissLatency + 2 * kHitLatency * taps);
  return work;
}

// The swizzle with which the first warp's reads of a blended row conflict least, and their cycles.
std::pair<int, double> best_swizzle(const Pass& pass, const Strips& strips) {
  const Band& band = *pass.x.band;
  const bool is_interleaved = strips.reads.has_channels_inside;
  const int64_t first_output =
      std::min<int64_t>(strips.across_x.value() / 2 * strips.width, pass.x.outputs - 1);
  const int64_t left = band.reach[first_output].begin & -int64_t{strips.x_alignment};
  constexpr int kSampledTaps = 4;
  std::pair<int, double> best{0, kWarp + 1};
  for (int swizzle = 0; swizzle < kWarp && best.second > 1; swizzle = 2 * swizzle + 1) {
    double cycles = 0;
    for (int tap = 0; tap < kSampledTaps; ++tap) {
      std::array<int, kWarp> in_bank{};
      std::array<int64_t, kWarp> last{};
      for (int lane = 0; lane < std::min(kWarp, strips.elements.value()); ++lane) {
        const Pixel pixel = strips.writes.pixel_of(lane);
        const int64_t x =
            band.taps[std::min(first_output + pixel.x, pass.x.outputs - 1)].first + tap - left;
        const int64_t element = is_interleaved ? x * strips.inner_pitch + pixel.channel
                                               : x + pixel.channel * strips.inner_pitch;
        const int64_t bank = (element ^ (element >> 5 & swizzle)) & (kWarp - 1);
        if (std::exchange(last[bank], element + 1) != element + 1) ++in_bank[bank];
      }
      cycles += real(std::ranges::max(in_bank)) / kSampledTaps;
    }
    if (cycles < best.second) best = {swizzle, cycles};
  }
  return best;
}

std::optional<int64_t> lay_out_blended_rows(const Pass& pass, int64_t width, int64_t depth,
                                            Strips& strips) {
  strips.columns_first = false;
  if (!cut_across(pass, width, depth, strips)) return {};
  const int64_t reach = std::max<int64_t>(pass.x.band->max_span(width), 1);
  const int64_t padded = round_up(reach + kQuad - 1, kQuad);
  const RowOrder order = row_order(pass, pass.in(), pass.x.inputs(), padded, depth);
  const bool aligns = order.packs && !(order.has_channels_inside && depth % kQuad == 0);
  const int64_t pixels = aligns ? padded : reach;
  if (pixels * depth > (1 << 16) || !fits_32_bits(pass.in(), pixels, depth)) return {};
  strips.reads = {Divisor(order.has_channels_inside ? depth : pixels), order.has_channels_inside,
                  order.packs};
  strips.x_alignment = aligns ? kQuad : 1;
  strips.inner_pitch = strips.reads.inner.value();
  strips.quads = Divisor(ceil_div(pixels * depth, kQuad));
  strips.pitch = static_cast<int>(round_up(pixels * depth, kWarp));
  const int64_t row_bytes = strips.pitch * int64_t{sizeof(float)};
  const int64_t rows =
      std::max<int64_t>(kWantedSharedBytes / row_bytes / kSecondRows, 1) * kSecondRows;
  strips.batch = static_cast<int>(std::min(rows, pass.y.outputs));
  return strips.batch * row_bytes;
}

StripWork rows_first_work(const Pass& pass, Strips& strips) {
  const auto [swizzle, conflicts] = best_swizzle(pass, strips);
  strips.swizzle = swizzle;
  StripWork work = traffic_of(pass, strips);
  work.per_input_row.bytes *= std::min(pass.y.taps() / std::max(pass.y.step(), 1e-9), 1.0);
  const bool packs = strips.reads.packs;
  const double quads = strips.quads.value();
  const double items = real(strips.elements.value()) / kSecondRows;
  const double lines =
      wavefronts_in_row(strips, strips.reads, pass.in(), pass.from, 1, packs) * (packs ? 1 : kQuad);
  const auto turns = [&](double count) {
    return std::ceil(count * strips.batch / kThreads) / strips.batch;
  };
  work.per_output_row.instructions =
      quads * ((packs ? 70 : 130) +
               pass.y.taps() * ((packs ? 12 : 22) + kQuad * instructions_to_widen(pass))) +
      items * (110 + pass.x.taps() * (10 + 3 * kSecondRows));
  work.per_output_row.wavefronts =
      (quads * (5 + pass.y.taps() * (1 + lines)) +
       items * (2 + pass.x.taps() * (1 + kSecondRows * conflicts) +
                2 * kSecondRows *
                    wavefronts_in_row(strips, strips.writes, pass.out(), pass.to, 1, false))) /
      kWarp;
  work.per_output_row.latency =
      turns(quads) * (kHitLatency + kMissLatency * std::ceil(pass.y.taps() / 4)) +
      turns(items) * kHitLatency * (2 + pass.x.taps());
  return work;
}

// Pairs of a width and a depth that are worth costing.
std::vector<std::pair<int64_t, int64_t>> strip_shapes(const Pass& pass) {
  const int64_t channels = pass.channels.size;
  const int64_t size = size_of(pass.to);
  const bool is_inside =
      has_channels_inside(pass, pass.in()) || has_channels_inside(pass, pass.out());
  std::vector<int64_t> depths;
  if (!is_inside) depths = {1};
  if (is_inside && channels <= 32) depths = {channels};
  for (const int64_t depth : {8, 16, 32, 64}) {
    if (is_inside && depth < channels) depths.push_back(depth);
  }
  std::vector<std::pair<int64_t, int64_t>> shapes;
  for (const int64_t depth : depths) {
    for (int64_t elements = 32; elements <= kQuad * kThreads; elements *= 2) {
      const int64_t most = elements / depth;
      if (most < kQuad) continue;
      // Strips begin on a sector where they can.
      const int64_t sector =
          std::max<int64_t>(32 / std::gcd<int64_t>(32, pass.out().x * size), kQuad);
      const int64_t multiple = most >= sector && most < pass.x.outputs ? sector : kQuad;
      const int64_t count = ceil_div(pass.x.outputs, most - most % multiple);
      const int64_t width = round_up(ceil_div(pass.x.outputs, count), multiple);
      shapes.emplace_back(width,
                          is_inside ? depth : std::clamp<int64_t>(elements / width, 1, channels));
    }
  }
  shapes.erase(std::ranges::unique(shapes).begin(), shapes.end());
  return shapes;
}

std::optional<StripPlan> plan_of_shape(const Pass& pass, bool columns_first, int64_t width,
                                       int64_t depth, const DeviceFacts& gpu, double copies,
                                       int shared_bytes) {
  StripPlan plan;
  const std::optional<int64_t> bytes =
      columns_first ? lay_out_ring(pass, width, depth, kFirstRows, kWantedSharedBytes, plan.strips)
                    : lay_out_blended_rows(pass, width, depth, plan.strips);
  if (!bytes || *bytes > shared_bytes) return {};
  plan.grid.shared_bytes = *bytes;
  choose_height(
      pass,
      columns_first ? columns_first_work(pass, plan.strips) : rows_first_work(pass, plan.strips),
      gpu, copies, plan);
  return plan;
}

}  // namespace

std::optional<int64_t> lay_out_ring(const Pass& pass, int64_t width, int64_t depth, int64_t chunk,
                                    int64_t wanted_bytes, Strips& strips) {
  if (!cut_across(pass, width, depth, strips) || std::abs(pass.in().y) > kMaxCount / kFirstRows)
    return {};
  strips.reads = row_order(pass, pass.in(), pass.x.inputs(), width, depth);
  strips.quads = Divisor(ceil_div(width * depth, kQuad));
  const int64_t inner = strips.writes.inner.value();
  // Neighbouring threads then store to different channels' runs, which must start on different
  // banks.
  const bool separates = strips.reads.has_channels_inside && !strips.writes.has_channels_inside;
  const int64_t pad =
      separates ? detail::floor_mod(round_up(kWarp / depth, kQuad) - inner, kWarp) : 0;
  strips.inner_pitch = static_cast<int>(inner + pad);
  strips.pitch = static_cast<int>(round_up(width * depth / inner * strips.inner_pitch, kQuad));

  // A batch's rows are made while those of the output before it may still be in the ring.
  const auto rows_for = [&](int64_t batch) { return pass.y.band->max_span(batch + 1) + chunk - 1; };
  const int64_t row_bytes = strips.pitch * int64_t{sizeof(float)};
  const auto all = static_cast<uint64_t>(pass.y.band->max_span(pass.y.outputs) + chunk);
  const auto wanted = std::min(
      std::bit_ceil(all), std::bit_floor(static_cast<uint64_t>(wanted_bytes * 4 / 3 / row_bytes)));
  const auto rows = static_cast<int64_t>(
      std::max(wanted, std::bit_ceil(static_cast<uint64_t>(std::max(rows_for(3), chunk)))));
  int64_t batch = 1;
  for (int64_t step = 128; step > 0; step /= 2) {
    if (batch + step <= pass.y.outputs && rows_for(batch + step) <= rows) batch += step;
  }
  strips.batch = static_cast<int>(batch);
  strips.ring_mask = static_cast<int>(rows - 1);
  return rows * row_bytes;
}

StripWork ring_work(const Pass& pass, const Strips& strips, double threads) {
  StripWork work = traffic_of(pass, strips);
  const bool packs = strips.writes.packs;
  const double taps = pass.y.taps();
  const double quads = strips.quads.value();
  const double turns = std::ceil(strips.batch / std::floor(threads / quads)) / strips.batch;
  const double lanes = std::min(turns * threads, 1.25 * quads + real(kWarp) / strips.batch);
  work.per_output_row.instructions =
      lanes * ((packs ? 40 : 60) + taps * (packs ? 12 : 20)) + threads * 110 / strips.batch;
  work.per_output_row.wavefronts =
      quads / kWarp *
      (1 + taps * 5 +
       wavefronts_in_row(strips, strips.writes, pass.out(), pass.to, 1, packs) *
           (packs ? 2 : 2 * kQuad));
  work.per_output_row.latency = turns * kHitLatency * (2 + taps) + 4 * kHitLatency / strips.batch;
  return work;
}

void set_height(const Pass& pass, int64_t height, StripPlan& plan) {
  Strips& strips = plan.strips;
  strips.height = static_cast<int>(height);
  strips.across_y = Divisor(ceil_div(pass.y.outputs, height));
  plan.grid.blocks = checked_count(pass.plane_count() * strips.across_channels.value() *
                                       strips.across_x.value() * strips.across_y.value(),
                                   "strips");
}

void choose_height(const Pass& pass, const StripWork& work, const DeviceFacts& gpu, double copies,
                   StripPlan& plan) {
  const Strips& strips = plan.strips;
  const double across =
      copies * pass.plane_count() * strips.across_channels.value() * strips.across_x.value();
  const double least_bytes = copies * pass.plane_count() * real(pass.channels.size) *
                             (real(pass.x.inputs()) * real(pass.y.inputs() * size_of(pass.from)) +
                              real(pass.x.outputs) * real(pass.y.outputs * size_of(pass.to)));
  int64_t best = pass.y.outputs;
  for (int64_t count = 1; count <= pass.y.outputs; count += std::max<int64_t>(count / 3, 1)) {
    const int64_t height = ceil_div(pass.y.outputs, count);
    const double inputs =
        std::min(real(height - 1) * pass.y.step() + pass.y.taps(), real(pass.y.inputs()));
    const double filtered =
        strips.columns_first ? std::ceil(inputs / kFirstRows) * kFirstRows : inputs;
    const auto total = [&](double BlockWork::* part, double input_rows) {
      return work.once.*part + input_rows * work.per_input_row.*part +
             real(height) * work.per_output_row.*part;
    };
    const BlockWork block{.instructions = total(&BlockWork::instructions, filtered),
                          .wavefronts = total(&BlockWork::wavefronts, filtered),
                          .bytes = total(&BlockWork::bytes, inputs),
                          .latency = total(&BlockWork::latency, filtered),
                          .shared_bytes = real(plan.grid.shared_bytes),
                          .most_resident = work.once.most_resident};
    const double blocks = across * real(ceil_div(pass.y.outputs, height));
    const StripCost cost{least_bytes > kCachedBytes && blocks * block.bytes > 1.25 * least_bytes,
                         cycles_of(gpu, blocks, block)};
    if (count == 1 || cost < plan.cost) {
      plan.cost = cost;
      best = height;
    }
    if (blocks > 64.0 * gpu.multiprocessors) break;
  }
  set_height(pass, best, plan);
}

std::optional<StripPlan> plan_strips(const Pass& pass, bool columns_first, const DeviceFacts& gpu,
                                     double copies, int shared_bytes) {
  if (pass.x.band == nullptr || pass.y.band == nullptr || pass.maps_positions() ||
      !pass.allows_first(columns_first ? pass.x : pass.y) ||
      std::max(pass.x.band->max_taps, pass.y.band->max_taps) > kMostStripTaps) {
    return {};
  }
  std::optional<StripPlan> best;
  for (const auto& [width, depth] : strip_shapes(pass)) {
    const auto plan = plan_of_shape(pass, columns_first, width, depth, gpu, copies, shared_bytes);
    if (plan && (!best || plan->cost < best->cost)) best = plan;
  }
  return best;
}

std::string describe(const Strips& strips) {
  return concat("strips of ", strips.height, " rows, ", strips.width, " columns and ", strips.depth,
                " channels, ", std::min(strips.batch, strips.height), " rows at a time");
}

std::optional<Route> route_by_strips(const Pass& pass, bool columns_first, const DeviceFacts& gpu) {
  const std::optional<StripPlan> untuned =
      plan_strips(pass, columns_first, gpu, 1, gpu.shared_bytes);
  if (!untuned) return {};
  const auto add_to = [=, &gpu](Program& program, const Choices& choices) {
    StripPlan plan = *untuned;
    const int64_t depth = plan.strips.depth;
    const int64_t quads = plan.strips.width / kQuad;
    const int64_t tuned = choices.size("strip width in fours", quads, 1,
                                       std::min(kThreads / depth, ceil_div(pass.x.outputs, kQuad)));
    if (tuned != quads) {
      plan = plan_of_shape(pass, columns_first, tuned * kQuad, depth, gpu, 1, gpu.shared_bytes)
                 .value_or(plan);
    }
    set_height(pass, choices.size("strip height", plan.strips.height, 1, pass.y.outputs), plan);
    plan.strips.filter = pass.filtering(program.tables(), true);
    program.add(StripJob{{}, plan.strips, planes_of(pass.planes)}, plan.grid, pass.result_bytes,
                concat("vector units, ", columns_first ? "columns" : "rows",
                       " first: ", describe(plan.strips)));
  };
  return Route{columns_first ? "columns first" : "rows first", untuned->cost.cycles, add_to};
}

}  // namespace bandloom::gpu
