#include "cpu/shuffle/permutation.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <optional>
#include <utility>

#include "core/arithmetic.h"
#include "cpu/parallel.h"
#include "cpu/shuffle/mix_table.h"
#include "cpu/streaming.h"

namespace bandloom::detail {
namespace {

// Bounds a tile's tables, which are built for each plan and should stay in cache.
constexpr int64_t kMaxTileUnits = 1024;
// Sorting a byte into the table of `mix` costs as much as moving this many.
constexpr int64_t kBytesPerTableByte = 500;
// Less is copied sooner than a better tile is found.
constexpr int64_t kLeastSearchedBytes = 1024;
constexpr double kBytesPerCycle = 8;
constexpr double kCyclesPerTile = 10;
// A longer loop could be neither shared out nor interrupted.
constexpr int64_t kLongestJoinedLoop = 1 << 22;

// Sorts the loops from the output's innermost, and joins those that continue one another.
void simplify(std::vector<Loop>& loops) {
  std::erase_if(loops, [](const Loop& loop) { return loop.size == 1; });
  std::ranges::sort(loops, {}, [](const Loop& loop) { return std::abs(loop.out_stride); });
  for (size_t i = 1; i < loops.size();) {
    Loop& inner = loops[i - 1];
    if (loops[i].in_stride == inner.size * inner.in_stride &&
        loops[i].out_stride == inner.size * inner.out_stride &&
        inner.size * loops[i].size <= kLongestJoinedLoop) {
      inner.size *= loops[i].size;
      loops.erase(loops.begin() + static_cast<int64_t>(i));
    } else {
      ++i;
    }
  }
}

// The loops that walk one gapless run of a tensor, innermost first.
std::vector<size_t> run_of(const std::vector<Loop>& loops, int64_t unit, int64_t Loop::* stride) {
  std::vector<size_t> run;
  for (;;) {
    const auto next = std::ranges::find(loops, unit, stride);
    if (next == loops.end()) return run;
    run.push_back(next - loops.begin());
    unit *= next->size;
  }
}

struct Candidate {
  std::string_view name;
  ShuffleKernel kernel = nullptr;
  Tile tile;
  std::vector<size_t> used;  // the loops inside the tile
  double cycles_per_unit = 1.5;
  bool weaves_vectors = false;
};

// `inner` is innermost first.
std::optional<Candidate> tile_for(const std::vector<Loop>& loops, int64_t unit, size_t along,
                                  std::vector<size_t> inner, const ShuffleKernels& kernels) {
  Candidate candidate{.name = "copies of units",
                      .kernel = kernels.copy_units,
                      .tile = {.unit = unit, .offsets = {Offsets{}}, .along = loops[along]},
                      .used = std::move(inner)};
  std::vector<Offsets>& offsets = candidate.tile.offsets;
  for (const size_t index : candidate.used) {
    const Loop loop = loops[index];
    const int64_t count = std::ssize(offsets);
    if (loop.size > kMaxTileUnits / count) return std::nullopt;
    for (int64_t i = count; i < count * loop.size; ++i) {
      offsets.push_back(
          {offsets[i - count].in + loop.in_stride, offsets[i - count].out + loop.out_stride});
    }
  }
  candidate.used.push_back(along);
  candidate.cycles_per_unit += 8 / static_cast<double>(loops[along].size);
  return candidate;
}

void vectorise(Candidate& candidate, int64_t total_bytes, const ShuffleKernels& kernels) {
  Tile& tile = candidate.tile;
  const int64_t unit = tile.unit;
  const int64_t streams = std::ssize(tile.offsets);
  const int64_t along_bytes = tile.along.size * unit;
  const bool weaves = tile.along.in_stride == unit;
  const auto take = [&](std::string_view name, ShuffleKernel kernel, double cycles_per_byte) {
    candidate.name = name;
    candidate.kernel = kernel;
    candidate.cycles_per_unit = cycles_per_byte * static_cast<double>(unit);
  };
  const auto size = static_cast<uint64_t>(unit);
  // A lone stream is a plain copy that was too long to join into the unit.
  if (streams > 1 && unit <= 8 && std::has_single_bit(size) &&
      (weaves || tile.along.out_stride == unit)) {
    const int log = std::countr_zero(size);
    if (streams <= 4 && along_bytes >= 16) {
      const int64_t at_once = along_bytes >= kernels.vector_bytes ? kernels.vector_bytes : 16;
      candidate.weaves_vectors = weaves;
      return take(weaves ? "interleaved vectors" : "de-interleaved vectors",
                  (weaves ? kernels.weave : kernels.unweave)[log][streams - 2],
                  2 / static_cast<double>(at_once));
    }
    if (streams * unit >= 16 && along_bytes >= 16) {
      return take("transposed squares",
                  (weaves ? kernels.weave_squares : kernels.unweave_squares)[log], 2.5 / 16);
    }
  }
  const int64_t table_bytes = streams * std::max(unit, kernels.permute_bytes);
  if (table_bytes * kBytesPerTableByte > total_bytes ||
      !pack_mix_table(tile, kernels.permute_bytes)) {
    return;
  }
  const double cycles_per_byte =
      static_cast<double>(tile.vectors.size() + tile.window_offsets.size()) /
      static_cast<double>(tile.group * streams * unit);
  if (cycles_per_byte * static_cast<double>(unit) < candidate.cycles_per_unit) {
    take("permutes of windows", kernels.mix, cycles_per_byte);
  }
}

// A tile's long loop is one at which the gapless runs of the two tensors meet.
Candidate best_tile(const std::vector<Loop>& loops, int64_t unit, int64_t total_bytes,
                    const ShuffleKernels& kernels) {
  const std::vector<size_t> in_run = run_of(loops, unit, &Loop::in_stride);
  const std::vector<size_t> out_run = run_of(loops, unit, &Loop::out_stride);
  const size_t longest =
      loops.size() > 1 && loops[0].size < 8 && loops[1].size > loops[0].size ? 1 : 0;
  std::optional<Candidate> best;
  for (auto along = out_run.begin();
       along != out_run.end() && unit < 16 && total_bytes >= kLeastSearchedBytes; ++along) {
    const auto meeting = std::ranges::find(in_run, *along);
    if (meeting == in_run.end()) continue;
    std::vector<size_t> inner(out_run.begin(), along);
    std::copy_if(in_run.begin(), meeting, std::back_inserter(inner),
                 [&](size_t index) { return std::find(out_run.begin(), along, index) == along; });
    auto candidate = tile_for(loops, unit, *along, std::move(inner), kernels);
    if (!candidate) continue;
    vectorise(*candidate, total_bytes, kernels);
    if (!best || candidate->cycles_per_unit < best->cycles_per_unit) best = std::move(candidate);
  }
  if (!best) best = tile_for(loops, unit, longest, std::vector<size_t>(longest, 0), kernels);
  return std::move(best).value();
}

}  // namespace

Permutation::Permutation(std::vector<Loop> loops, int64_t element_size, int max_workers,
                         const Choices& choices)
    : isa(active_isa()) {
  int64_t bytes = element_size;
  for (const Loop& loop : loops) bytes *= loop.size;
  simplify(loops);
  int64_t unit = element_size;
  if (!loops.empty() && loops[0].in_stride == unit && loops[0].out_stride == unit) {
    unit *= loops[0].size;
    loops.erase(loops.begin());
  }
  if (loops.empty()) loops.emplace_back();

  Candidate chosen = best_tile(loops, unit, bytes, shuffle_kernels(isa));
  name = chosen.name;
  kernel = chosen.kernel;
  tile = std::move(chosen.tile);
  int64_t tiles = 1;
  for (size_t i = 0; i < loops.size(); ++i) {
    if (std::ranges::find(chosen.used, i) != chosen.used.end()) continue;
    outer.push_back(loops[i]);
    tiles *= loops[i].size;
  }
  if (outer.empty()) outer.emplace_back();

  const auto aligned = [](const Loop& loop) { return loop.out_stride % kCacheLine == 0; };
  const Choices schedule = on_threads(choices, max_workers);
  streams = chosen.weaves_vectors && tile.along.size * unit % kCacheLine == 0 &&
            std::ranges::all_of(outer, aligned) &&
            schedule.flag("streaming stores", should_stream(bytes, bytes));
  const double cycles_per_byte =
      std::max(1 / kBytesPerCycle, chosen.cycles_per_unit / static_cast<double>(unit));
  const double cycles =
      static_cast<double>(bytes) * cycles_per_byte + kCyclesPerTile * static_cast<double>(tiles);
  workers = static_cast<int>(std::min<int64_t>(workers_for(schedule, cycles, max_workers), tiles));
  tasks = std::min(tasks_for(cycles, workers), tiles);
}

void Permutation::run(const std::byte* src, std::byte* dst, Executor& executor) const {
  const bool stream = streams && reinterpret_cast<uintptr_t>(dst) % kCacheLine == 0;
  int64_t tiles = 1;
  for (const Loop& loop : outer) tiles *= loop.size;
  parallel_for(executor, tasks, workers, [&](int64_t task, int /*worker*/) {
    const Range share = even_share(tiles, tasks, task);
    for (int64_t next = share.begin; next < share.end;) {
      Offsets offsets;
      int64_t rest = next;
      for (const Loop& loop : outer) {
        offsets.in += rest % loop.size * loop.in_stride;
        offsets.out += rest % loop.size * loop.out_stride;
        rest /= loop.size;
      }
      Loop rows = outer[0];
      rows.size = std::min(rows.size - next % rows.size, share.end - next);
      kernel(tile, rows, src + offsets.in, dst + offsets.out, stream);
      next += rows.size;
    }
    if (stream) hwy::FlushStream();
  });
}

}  // namespace bandloom::detail
