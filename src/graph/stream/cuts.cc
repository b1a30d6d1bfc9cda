// The cost model: how many layers to fuse, and into how many slabs and strips to cut them.
#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "core/arithmetic.h"
#include "core/choices.h"
#include "cpu/parallel.h"
#include "graph/stream/schedule.h"

namespace bandloom::graph {
namespace {

// A stage that breaks one of the first two is taken only if every other does too. The overlap is an
// estimate, so it has a margin below 10%.
constexpr double kMostOverlap = 0.085;
constexpr double kMostRingBytes = 16 << 20;
constexpr int64_t kMostLayers = 512;

// Per byte that misses L2, that misses L3, and that goes to a later stage.
constexpr double kL3Cycles = 0.015;
constexpr double kMemoryCycles = 0.04;
constexpr double kHandOverCycles = 0.4;
// More than this between two stages is not worth any time that it could save.
constexpr double kSmallHandOver = 24 << 20;
constexpr double kLargeHandOverCycles = 8;
constexpr double kStepCycles = 150;
constexpr double kStageCycles = 20000;
constexpr int64_t kLeastStrip = 16;

// Sums over a stage's layers, for one image that is not cut up.
struct Totals {
  // What each further slab, strip, and crossing of both adds to the first.
  double cycles = 0;
  double per_slab = 0;
  double per_strip = 0;
  double per_crossing = 0;
  double ring_bytes = 0;
  double ring_bytes_of_halo = 0;
  double traffic = 0;
  double weight_bytes = 0;
  double weight_traffic = 0;
  double steps = 0;
  double handed_over = 0;
  HeightWidth size{1, 1};  ///< of the layer that takes longest
  int64_t step_rows = 1;   ///< likewise
  double most_cycles = 0;
};

struct Estimate {
  double cycles = std::numeric_limits<double>::infinity();
  Tiling tiling;
  bool breaks_a_limit = false;
};

double share_beyond(double bytes, double capacity) {
  return std::max(1 - capacity / std::max(bytes, 1.0), 0.0);
}

Estimate estimate(const Totals& totals, int64_t images, Tiling tiling) {
  const auto slabs = static_cast<double>(tiling.slabs);
  const auto strips = static_cast<double>(tiling.strips);
  const int64_t tasks = images * tiling.slabs * tiling.strips;
  tiling.workers = static_cast<int>(std::min<int64_t>(tiling.workers, tasks));
  const double overlap = ((slabs - 1) * totals.per_slab + (strips - 1) * totals.per_strip +
                          (slabs - 1) * (strips - 1) * totals.per_crossing) /
                         totals.cycles;
  const double rings = totals.ring_bytes / strips + (strips > 1 ? totals.ring_bytes_of_halo : 0);
  const CpuInfo& cpu = cpu_info();
  const double per_byte = kL3Cycles * share_beyond(rings + totals.weight_bytes,
                                                   0.6 * static_cast<double>(cpu.l2_bytes)) +
                          kMemoryCycles * share_beyond(rings * tiling.workers + totals.weight_bytes,
                                                       0.5 * static_cast<double>(cpu.l3_bytes));
  const double work = (totals.cycles + per_byte * totals.traffic) * (1 + overlap) +
                      strips * (per_byte * totals.weight_traffic + kStepCycles * totals.steps);
  const auto rounds = static_cast<double>(detail::ceil_div(tasks, tiling.workers));
  // With few tasks each, the workers wait for the slowest.
  const double waiting = tiling.workers > 1 ? 0.02 / rounds : 0;
  const double excess = std::max(overlap / kMostOverlap, rings / kMostRingBytes);
  const double cycles = work / (slabs * strips) * (rounds + waiting * rounds);
  return {excess > 1 ? 64 * excess * cycles : cycles, tiling, excess > 1};
}

Estimate best_tiling(const Totals& totals, int64_t images, int max_workers) {
  const int workers = detail::workers_for(totals.cycles * static_cast<double>(images), max_workers);
  // A thinner slab would compute rows that it does not keep.
  const int64_t most_slabs = detail::ceil_div(totals.size[kDown], totals.step_rows);
  Estimate best;
  for (int64_t strips = 1; strips == 1 || strips * kLeastStrip <= totals.size[kAcross];
       strips += std::max<int64_t>(std::bit_floor(static_cast<uint64_t>(strips)) / 2, 1)) {
    int64_t tried = 0;
    for (const int64_t tasks : {1, workers / 2, workers, 2 * workers, 4 * workers, 8 * workers}) {
      const int64_t slabs =
          std::clamp<int64_t>(detail::ceil_div(tasks, images * strips), 1, most_slabs);
      if (slabs == std::exchange(tried, slabs) || (workers == 1 && slabs > 1)) continue;
      const Estimate next = estimate(totals, images, {slabs, strips, workers});
      if (next.cycles < best.cycles) best = next;
    }
  }
  const double handed_over = totals.handed_over * static_cast<double>(images);
  best.cycles +=
      kStageCycles + handed_over / workers *
                         (handed_over > kSmallHandOver ? kLargeHandOverCycles : kHandOverCycles);
  return best;
}

// Grows a stage from its last layer backwards. What a layer has to make depends only on those after
// it.
class StageGrower {
 public:
  StageGrower(const Chain& chain, const std::vector<int64_t>& last_readers, int64_t end)
      : chain_(chain),
        last_readers_(last_readers),
        end_(end),
        first_(std::max<int64_t>(end - kMostLayers, 0)),
        demands_(end - first_) {}

  int64_t first() const { return first_; }

  const Totals& add(int64_t index) {
    const Link& link = chain_[index];
    const Layer& layer = *link.layer;
    const Demand& demand = demands_[index - first_];
    const auto height = static_cast<double>(layer.plane.size[kDown]);
    const auto width = static_cast<double>(layer.plane.size[kAcross]);
    const auto pixel_bytes = static_cast<double>(layer.plane.pixel_bytes);
    const auto step_rows = static_cast<double>(layer.step_rows);
    // A region that does not start on a tile's edge widens a little more.
    const double rounding = demand.halo[kDown] > 0 && layer.step_rows > 1 ? 1 : 0;
    const double halo_rows = std::min(demand.halo[kDown] + rounding, height);
    const double halo_columns = std::min(demand.halo[kAcross] + rounding, width);
    const double cycles = layer.cycles * height * width;
    totals_.cycles += cycles;
    totals_.per_slab += layer.cycles * halo_rows * width;
    totals_.per_strip += layer.cycles * halo_columns * height;
    totals_.per_crossing += layer.cycles * halo_rows * halo_columns;
    // A layer that works in steps of several rows is ahead by some of them.
    const double lead = demand.lead + 0.67 * (step_rows - 1);
    const double held = std::min(lead - std::min(demand.oldest, lead) + 1, height);
    totals_.ring_bytes += held * width * pixel_bytes;
    totals_.ring_bytes_of_halo += held * halo_columns * pixel_bytes;
    totals_.traffic += 2 * height * width * pixel_bytes;
    totals_.weight_bytes += static_cast<double>(layer.weight_bytes);
    totals_.weight_traffic += static_cast<double>(layer.weight_bytes) * height / step_rows;
    totals_.steps += height / step_rows;
    if (last_readers_[index] >= end_ && !link.inputs.empty()) {
      totals_.handed_over += height * width * pixel_bytes;
    }
    if (cycles > totals_.most_cycles) {
      totals_.most_cycles = cycles;
      totals_.size = layer.plane.size;
      totals_.step_rows = layer.step_rows;
    }
    for (size_t i = 0; i < link.inputs.size(); ++i) {
      if (link.inputs[i] >= first_) pass_on(index, i, lead);
    }
    return totals_;
  }

 private:
  // In the layer's own pixels. Rows count from the one that the stage is storing.
  struct Demand {
    std::array<double, 2> halo{};
    double lead = 0;
    double oldest = std::numeric_limits<double>::infinity();
  };

  void pass_on(int64_t index, size_t input, double lead) {
    const Layer& layer = *chain_[index].layer;
    const int source = chain_[index].inputs[input];
    Demand& demand = demands_[source - first_];
    for (const int axis : {kDown, kAcross}) {
      const double ratio = static_cast<double>(chain_[source].layer->plane.size[axis]) /
                           static_cast<double>(layer.plane.size[axis]);
      const double growth = input == 0 ? layer.growth[axis] : 0;
      demand.halo[axis] =
          std::max(demand.halo[axis], demands_[index - first_].halo[axis] * ratio + growth);
      if (axis == kAcross) continue;
      demand.lead = std::max(demand.lead, lead * ratio + growth / 2);
      demand.oldest = std::min(demand.oldest, lead * ratio - growth / 2);
    }
  }

  const Chain& chain_;
  const std::vector<int64_t>& last_readers_;
  int64_t end_;
  int64_t first_;
  std::vector<Demand> demands_;
  Totals totals_;
};

// The planes stand for the layers, by FNV-1a.
detail::Choices choices_for(std::span<const Link> links, int64_t images, HeightWidth size,
                            int max_workers) {
  uint32_t hash = 2166136261;
  for (const Link& link : links) {
    const Plane& plane = link.layer->plane;
    for (const int64_t number : {plane.size[kDown], plane.size[kAcross], plane.pixel_bytes}) {
      hash = (hash ^ static_cast<uint32_t>(number)) * 16777619;
    }
  }
  return detail::Choices::of("stage ", hash, " on ", name_of(active_isa()), ": ", std::ssize(links),
                             " layers, at ", images, "x", size[kDown], "x", size[kAcross],
                             ", threads: ", max_workers);
}

// At least half the strips, so that the rings stay within twice their bound.
Tiling tuned_tiling(std::span<const Link> links, int64_t images, HeightWidth size, Tiling tiling,
                    int max_workers) {
  const detail::Choices choices = choices_for(links, images, size, max_workers);
  if (!choices.are_open()) return tiling;
  const int64_t untuned_tasks = tiling.slabs * tiling.strips;
  tiling.strips = choices.size("strips", tiling.strips, detail::ceil_div(tiling.strips, 2),
                               std::min(4 * tiling.strips, size[kAcross] / kLeastStrip));
  // Tuning caches know slabs by this name.
  tiling.slabs = choices.size("bands", tiling.slabs, 1, std::min(4 * tiling.slabs, size[kDown]));
  const int64_t tasks = tiling.slabs * tiling.strips;
  if (tasks != untuned_tasks) {
    tiling.workers = static_cast<int>(std::min<int64_t>(max_workers, images * tasks));
  }
  return tiling;
}

}  // namespace

Tiling choose_tiling(const Chain& chain, int64_t images, double share, int max_workers) {
  const std::vector<int64_t> last_readers(chain.size());
  StageGrower grower(chain, last_readers, std::ssize(chain));
  Totals totals;
  for (int64_t i = std::ssize(chain) - 1; i >= grower.first(); --i) totals = grower.add(i);
  for (double* sum : {&totals.cycles, &totals.per_strip, &totals.traffic, &totals.weight_traffic,
                      &totals.steps}) {
    *sum *= share;
  }
  totals.size[kDown] =
      1 + static_cast<int64_t>(share * static_cast<double>(totals.size[kDown] - 1));
  return tuned_tiling(chain, images, totals.size, best_tiling(totals, images, max_workers).tiling,
                      max_workers);
}

std::vector<Cut> choose_cuts(const Chain& chain, int64_t images, int max_workers) {
  const int64_t count = std::ssize(chain);
  std::vector<int64_t> last_readers(count);
  // Only a layer that reaches beyond its pixel is worth starting a stage with.
  std::vector<bool> may_start(count + 1, true);
  int64_t previous = 0;
  for (int64_t i = 0; i < count; ++i) {
    for (const int input : chain[i].inputs) last_readers[input] = i;
    const bool grows = chain[i].layer->growth != std::array<double, 2>{};
    may_start[i] = i == 0 || grows || i - previous >= kMostLayers / 2;
    if (may_start[i]) previous = i;
  }

  std::vector<double> cycles(count + 1, std::numeric_limits<double>::infinity());
  std::vector<Cut> last_cuts(count + 1);
  std::vector<HeightWidth> sizes(count + 1);
  cycles[0] = 0;
  for (int64_t end = 1; end <= count; ++end) {
    if (!may_start[end]) continue;
    StageGrower grower(chain, last_readers, end);
    for (int64_t begin = end - 1; begin >= grower.first(); --begin) {
      const Totals& totals = grower.add(begin);
      if (!may_start[begin]) continue;
      const Estimate stage = best_tiling(totals, images, max_workers);
      if (cycles[begin] + stage.cycles < cycles[end]) {
        cycles[end] = cycles[begin] + stage.cycles;
        last_cuts[end] = {{begin, end}, stage.tiling};
        sizes[end] = totals.size;
      }
      if (stage.breaks_a_limit) break;
    }
  }
  std::vector<Cut> cuts;
  for (int64_t end = count; end > 0; end = last_cuts[end].layers.begin) {
    const auto& [layers, tiling] = last_cuts[end];
    cuts.push_back({layers, tuned_tiling(std::span(chain).subspan(layers.begin, layers.size()),
                                         images, sizes[end], tiling, max_workers)});
  }
  std::ranges::reverse(cuts);
  return cuts;
}

}  // namespace bandloom::graph
