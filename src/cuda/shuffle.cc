// Cuts a shuffle's loops into tiles that are long runs of both the input and the output.
#include "cuda/shuffle.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>

#include "cuda/axes.h"

namespace bandloom::gpu {
namespace {

using Side = int64_t Offsets::*;

// The loops in units of up to four bytes: the widest that lies whole and aligned on both sides.
std::vector<CarriedAxis> loops_in_units(const detail::ShuffleProblem& problem, int64_t alignment,
                                        int& unit) {
  std::vector<CarriedAxis> loops{{size_of(problem.input.dtype), {1, 1}}};
  for (const detail::Loop& loop : problem.loops()) {
    loops.push_back({loop.size, {loop.in_stride, loop.out_stride}});
  }
  loops = merged(std::move(loops), false);
  const bool has_run = !loops.empty() && loops[0].stride.in == 1 && loops[0].stride.out == 1;
  if (!has_run) loops.insert(loops.begin(), {1, {1, 1}});
  int64_t bits = 4 | alignment | loops[0].size;
  for (size_t i = 1; i < loops.size(); ++i) bits |= loops[i].stride.in | loops[i].stride.out;
  unit = 1 << std::countr_zero(static_cast<uint64_t>(bits));
  loops[0].size /= unit;
  for (size_t i = 1; i < loops.size(); ++i) {
    loops[i].stride = {loops[i].stride.in / unit, loops[i].stride.out / unit};
  }
  return merged(std::move(loops), false);
}

class Tiling {
 public:
  Tiling(const std::vector<CarriedAxis>& loops, int unit, bool is_wide)
      : loops_(loops),
        unit_(unit),
        is_wide_(is_wide),
        per_access_(is_wide ? kWideBytes / unit : 1),
        extents_(loops.size(), 1) {
    std::vector<bool> is_fixed(loops.size());
    // Evening out the tiles may leave room for another loop.
    for (int round = 0; round < 2; ++round) {
      while (grow(is_fixed)) {
      }
      for (size_t i = 0; i < loops.size(); ++i) {
        is_fixed[i] = extents_[i] > 1;
        const int64_t even = ceil_div(loops[i].size, ceil_div(loops[i].size, extents_[i]));
        extents_[i] = std::min(extents_[i], round_up(even, multiple_of(i)));
      }
    }
  }

  // Whether each access is a run of 16 bytes, and aligned in every tile.
  bool suits_wide_accesses() const {
    if (volume() % per_access_ != 0) return false;
    for (const Side side : {&Offsets::in, &Offsets::out}) {
      const std::vector<Unit> units = units_in_order(side);
      for (int64_t i = 0; i < volume(); ++i) {
        const int64_t first = units[i - i % per_access_].offset;
        if (first % per_access_ != 0 || units[i].offset != first + i % per_access_) return false;
      }
      for (size_t i = 0; i < loops_.size(); ++i) {
        const int64_t stride = loops_[i].stride.*side;
        const int64_t last = loops_[i].size - extents_[i];
        if (last > 0 && (extents_[i] * stride | last * stride) % per_access_ != 0) return false;
      }
    }
    return true;
  }

  void add_to(Program& program) const {
    ShuffleJob job;
    job.unit = unit_;
    job.is_wide = is_wide_;
    job.accesses = static_cast<int>(volume() / per_access_);
    add_tables(job, program.tables());
    for (size_t i = 0; i < loops_.size(); ++i) {
      const int64_t size = checked_count(static_cast<double>(loops_[i].size), "entries on an axis");
      const int64_t tiles = ceil_div(size, extents_[i]);
      if (tiles == 1) continue;
      check_axis_count(job.rank + 1);
      job.axes[job.rank++] = {Divisor(tiles), static_cast<int>(extents_[i]),
                              static_cast<int>(size - extents_[i]), loops_[i].stride};
      job.tiles =
          checked_count(static_cast<double>(job.tiles) * static_cast<double>(tiles), "tiles");
    }
    // Enough tiles to make up for a block's tables, once each multiprocessor has eight blocks.
    job.tiles_in_block = std::clamp(job.tiles / (8 * program.gpu().facts().multiprocessors), 1, 32);
    const Grid grid{
        .blocks = static_cast<uint32_t>(ceil_div(job.tiles, job.tiles_in_block)),
        .shared_bytes = static_cast<uint32_t>(skewed(static_cast<int>(volume()) * unit_))};
    program.add(job, grid, 0,
                concat("shuffle: tiles of ", volume() * unit_, " bytes through shared memory, ",
                       per_access_ * unit_, " bytes an access"));
  }

 private:
  struct Unit {
    int64_t offset;
    int64_t place;  // in the input's order
  };

  int64_t volume() const {
    return std::reduce(extents_.begin(), extents_.end(), int64_t{1}, std::multiplies{});
  }

  std::vector<size_t> order_of(Side side) const {
    std::vector<size_t> order(loops_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](size_t i) { return std::abs(loops_[i].stride.*side); });
    return order;
  }

  // The extent that keeps whole accesses along this loop.
  int64_t multiple_of(size_t loop) const {
    const Offsets stride = loops_[loop].stride;
    return per_access_ / std::gcd(per_access_, std::gcd(stride.in, stride.out));
  }

  // Lengthens the shorter of the two sides' runs, or else the other.
  bool grow(const std::vector<bool>& is_fixed) {
    std::vector<std::pair<int64_t, size_t>> candidates;
    for (const Side side : {&Offsets::in, &Offsets::out}) {
      int64_t run = 1;
      for (const size_t i : order_of(side)) {
        run *= extents_[i];
        if (extents_[i] == loops_[i].size || is_fixed[i]) continue;
        candidates.emplace_back(run, i);
        break;
      }
    }
    std::ranges::sort(candidates);
    return std::ranges::any_of(candidates,
                               [&](const auto& candidate) { return lengthen(candidate.second); });
  }

  bool lengthen(size_t i) {
    const CarriedAxis& loop = loops_[i];
    const int64_t capacity = int64_t{kThreads} * shuffle_accesses(is_wide_) * per_access_;
    // Offsets within a tile have 32 bits.
    const int64_t stride =
        std::max({std::abs(loop.stride.in), std::abs(loop.stride.out), int64_t{1}});
    const int64_t most =
        std::min(capacity / (volume() / extents_[i]), 1 + kMaxCount / std::ssize(loops_) / stride);
    int64_t extent = std::min({loop.size, 2 * extents_[i], most});
    if (extent < loop.size && extent > multiple_of(i)) extent -= extent % multiple_of(i);
    if (extent <= extents_[i]) return false;
    extents_[i] = extent;
    return true;
  }

  std::vector<Unit> units_in_order(Side side) const {
    std::vector<int64_t> places(loops_.size());
    for (int64_t place = 1; const size_t i : order_of(&Offsets::in)) {
      places[i] = std::exchange(place, place * extents_[i]);
    }
    std::vector<Unit> units{{0, 0}};
    units.reserve(volume());
    for (const size_t i : order_of(side)) {
      const int64_t inner = std::ssize(units);
      for (int64_t k = 0; k < inner * (extents_[i] - 1); ++k) {
        units.push_back({units[k].offset + loops_[i].stride.*side, units[k].place + places[i]});
      }
    }
    return units;
  }

  void add_tables(ShuffleJob& job, Tables& tables) const {
    const auto offsets_of_accesses = [&](const std::vector<Unit>& units) {
      std::vector<int> offsets;
      for (int64_t i = 0; i < volume(); i += per_access_)
        offsets.push_back(static_cast<int>(units[i].offset));
      return tables.add(offsets);
    };
    const std::vector<Unit> written = units_in_order(&Offsets::out);
    job.reads = offsets_of_accesses(units_in_order(&Offsets::in));
    job.writes = offsets_of_accesses(written);
    std::vector<uint16_t> slots;
    slots.reserve(written.size());
    for (const Unit& unit : written) slots.push_back(skewed(static_cast<int>(unit.place) * unit_));
    job.slots = tables.add(slots);
  }

  const std::vector<CarriedAxis>& loops_;
  int unit_;
  bool is_wide_;
  int64_t per_access_;
  std::vector<int64_t> extents_;
};

}  // namespace

PlannedShuffle::PlannedShuffle(detail::ShuffleProblem given, const Target& planned_for)
    : problem(std::move(given)), target(planned_for), program(*target.gpu) {
  if (problem.output.element_count() == 0) return;
  int unit = 1;
  const std::vector<CarriedAxis> loops = loops_in_units(problem, target.variant, unit);
  const Tiling wide(loops, unit, true);
  if (target.variant >= kWideBytes && wide.suits_wide_accesses()) {
    wide.add_to(program);
  } else {
    Tiling(loops, unit, false).add_to(program);
  }
}

std::string PlannedShuffle::explain() const {
  return concat(problem.input.dtype, ' ', problem.input.shape, " to ", problem.output.shape, " on ",
                target.gpu->facts().name, '\n', program.explain());
}

void run_shuffle(Call& call, const InlineConstView& input, const InlineView& output,
                 const ShuffleOptions& options, detail::Shuffling direction) {
  const detail::ShuffleProblem problem(input.layout, output.layout, options, direction);
  detail::check_disjoint(input, output);
  const auto planned =
      cached<PlannedShuffle>(problem, {&call.gpu(), alignment_of(input.data, output.data)});
  call.run(planned->program, call.read(input).data, call.write(output).data);
}

}  // namespace bandloom::gpu
