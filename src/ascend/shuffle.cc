// A shuffle goes in tiles that are long runs on both sides, and a gather reorders each.
#include <algorithm>
#include <optional>

#include "ascend/planners.h"

namespace bandloom::ascend {
namespace {

// Strides count units.
struct TiledLoop : detail::Loop {
  int64_t extent = 1;
};
using Tiling = std::vector<TiledLoop>;
using Side = int64_t detail::Loop::*;
constexpr Side kRead = &detail::Loop::in_stride;
constexpr Side kWritten = &detail::Loop::out_stride;

// The innermost comes first.
Tiling sorted_for(Tiling loops, Side side) {
  std::ranges::sort(loops, {}, side);
  return loops;
}

// Bytes that stay neighbours are moved as one element.
int unit_of(const detail::ShuffleProblem& problem) {
  int64_t bytes = size_of(problem.input.dtype);
  for (const auto& [size, in, out] : problem.loops()) {
    if (size_of(problem.input.dtype) == 1 && in == 1 && out == 1) bytes *= size;
  }
  if (bytes % 2 != 0) fail<UnsupportedError>("an NPU shuffles no single bytes");
  return bytes % 4 == 0 ? 4 : 2;
}

Tiling loops_of(const detail::ShuffleProblem& problem, int64_t unit) {
  std::vector<detail::Loop> given = problem.loops();
  given.push_back({size_of(problem.input.dtype), 1, 1});
  for (detail::Loop& loop : given) {
    if (loop.in_stride == 1 && loop.size > 1)
      loop = {loop.size / unit, unit, loop.out_stride * unit};
  }
  std::ranges::sort(given, {}, kRead);
  Tiling loops;
  for (const auto& [size, in, out] : given) {
    if (size == 1) continue;
    TiledLoop* const last = loops.empty() ? nullptr : &loops.back();
    if (last != nullptr && in == last->in_stride * last->size * unit &&
        out == last->out_stride * last->size * unit) {
      last->size *= size;
    } else {
      loops.push_back({{size, in / unit, out / unit}});
    }
  }
  for (const Side side : {kRead, kWritten}) {
    int64_t stride = 1;
    for (const TiledLoop& loop : sorted_for(loops, side)) {
      if (loop.*side != stride)
        fail<UnsupportedError>("on an NPU, a shuffle's arrays must have no gaps");
      stride *= loop.size;
    }
  }
  check_count(std::ssize(loops), ShuffleJob::kMostAxes, "axes that cannot be merged");
  return loops;
}

// Nothing if it does not fit a block.
std::optional<Box> box_of(const Tiling& loops, Side side) {
  Box box;
  int axis = 4;
  int64_t rows = 1;
  for (const TiledLoop& loop : sorted_for(loops, side)) {
    if (loop.extent == 1) continue;
    if (loop.extent * (loop.*side) > kMostBoxSpan) return {};
    if (axis == 4 && loop.*side == box.run) {
      box.run *= static_cast<int>(loop.extent);
      continue;
    }
    if (axis == 4 || loop.*side != int64_t{box.size[axis]} * box.stride[axis]) {
      if (--axis < 0) return {};
      box.stride[axis] = static_cast<int>(loop.*side);
    }
    box.size[axis] *= static_cast<int>(loop.extent);
    rows *= loop.extent;
  }
  if (axis == 4) box.stride[3] = box.run;
  box.pitch = pitch_for(box.run);
  if (box.run > kBlock || rows * box.pitch > kBlock) return {};
  return box;
}

// Doubles the innermost extent of a side that is not yet whole, if the tile still fits then.
bool grow(Tiling& loops, Side side) {
  Tiling larger = sorted_for(loops, side);
  const auto loop =
      std::ranges::find_if(larger, [](const TiledLoop& own) { return own.extent < own.size; });
  if (loop == larger.end()) return false;
  loop->extent = std::min(2 * loop->extent, loop->size);
  if (!box_of(larger, kRead) || !box_of(larger, kWritten)) return false;
  loops = larger;
  return true;
}

std::vector<int32_t> order_of(const Tiling& loops, const Box& read, const Box& written) {
  const Tiling outward = sorted_for(loops, kWritten);
  // For each loop, how far one step goes among the tile's elements in the order of the input.
  std::vector<int64_t> steps(outward.size(), 1);
  int64_t count = 1;
  for (size_t i = 0; i < outward.size(); ++i) {
    count *= outward[i].extent;
    for (const TiledLoop& other : outward)
      steps[i] *= other.in_stride < outward[i].in_stride ? other.extent : 1;
  }
  std::vector<int32_t> order(count / written.run * written.pitch);
  for (int64_t to = 0; to < count; ++to) {
    int64_t from = 0;
    for (int64_t i = 0, rest = to; i < std::ssize(outward); rest /= outward[i++].extent)
      from += rest % outward[i].extent * steps[i];
    order[to / written.run * written.pitch + to % written.run] =
        static_cast<int32_t>(from / read.run * read.pitch + from % read.run);
  }
  return order;
}

// What is left of a loop after its whole tiles gets a launch of its own, with a shorter tile.
void add_tiles(Program& program, Tiling loops, int unit, Places at) {
  for (TiledLoop& loop : loops) {
    const int64_t whole = loop.size - loop.size % loop.extent;
    if (whole == loop.size) continue;
    const TiledLoop all = loop;
    loop.size = loop.extent = all.size - whole;
    add_tiles(program, loops, unit,
              {.in = at.in + whole * loop.in_stride * unit,
               .out = at.out + whole * loop.out_stride * unit});
    loop.size = whole;
    loop.extent = all.extent;
  }
  ShuffleJob job{
      .at = at, .read = *box_of(loops, kRead), .written = *box_of(loops, kWritten), .unit = unit};
  const std::vector<int32_t> order = order_of(loops, job.read, job.written);
  job.count = static_cast<int>(order.size());
  job.order = program.add_table(order);
  for (const TiledLoop& loop : loops) {
    job.axes[job.rank++] = {loop.size / loop.extent, loop.extent * loop.in_stride,
                            loop.extent * loop.out_stride};
    job.tiles *= loop.size / loop.extent;
  }
  program.add(
      job, concat("Vector, shuffle from runs of ", job.read.run, " to runs of ", job.written.run));
}

}  // namespace

Program plan_shuffle(const Npu& npu, const detail::ShuffleProblem& problem) {
  Program program(npu, {problem.input}, problem.output);
  if (problem.output.element_count() == 0) return program;
  const int unit = unit_of(problem);
  Tiling loops = loops_of(problem, unit);
  for (bool has_grown = true; has_grown;) {
    const bool reads_less = box_of(loops, kRead)->run < box_of(loops, kWritten)->run;
    has_grown =
        grow(loops, reads_less ? kRead : kWritten) || grow(loops, reads_less ? kWritten : kRead);
  }
  add_tiles(program, loops, unit, {.in = kInput, .out = kOutput});
  return std::move(program).finish();
}

}  // namespace bandloom::ascend
