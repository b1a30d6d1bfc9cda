// Chooses the methods of a sparse product, and cuts it into tasks.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/choices.h"
#include "core/workspace.h"
#include "cpu/parallel.h"
#include "cpu/sparse/costs.h"
#include "cpu/sparse/program.h"

namespace bandloom::detail {
namespace {

// Whole tiles of every kernel: of four, six or eight rows.
constexpr int64_t kRowUnit = 24;
// Each chunk expands w again, which these columns pay for. With more rows, packing x hardly counts.
constexpr int64_t kLeastSplitColumns = 52;
constexpr int64_t kMostSplitRowsPerColumn = 8;
// As a share of one pass. The costs leave out that a second one reads w again.
constexpr double kMostCyclesApart = 0.96;

// The first of [0, count) for which the ascending `value` reaches `wanted`, or `count`.
template <class Value>
int64_t first_to_reach(int64_t count, double wanted, const Value& value) {
  int64_t low = 0;
  for (int64_t high = count; low < high;) {
    const int64_t middle = (low + high) / 2;
    if (value(middle) < wanted) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

std::vector<int64_t> balanced_cuts(const SparseStorage& w, double row_cost, int64_t shares) {
  const int64_t unit = w.rows >= 4 * kRowUnit * shares ? kRowUnit : kStreams;
  const int64_t places = w.has_masks() ? ceil_div(w.rows, unit) : std::ssize(w.shelves) - 1;
  const auto row_at = [&](int64_t i) {
    return w.has_masks() ? std::min(i * unit, w.rows) : w.shelves[i].row;
  };
  const auto work_before = [&](int64_t i) {
    const int64_t entries = w.has_masks() ? w.offsets[row_at(i)] : w.tiles[w.shelves[i].tile].entry;
    return static_cast<double>(entries) + row_cost * static_cast<double>(row_at(i));
  };
  std::vector<int64_t> cuts;
  cuts.reserve(shares + 1);
  cuts.push_back(0);
  for (int64_t share = 1; share < shares; ++share) {
    const int64_t row =
        row_at(first_to_reach(places, work_before(places) * share / shares, work_before));
    if (row > cuts.back() && row < w.rows) cuts.push_back(row);
  }
  cuts.push_back(w.rows);
  return cuts;
}

void add_pass(SpmmProgram& program, Range columns, StrategyCost cost, const Choices& schedule) {
  const CpuSpmm& problem = program.product;
  const SparseStorage& w = *problem.w;
  SpmmPass& pass = program.passes.emplace_back();
  pass.columns = columns;
  const bool expands = cost.strategy != SpmmStrategy::indices;
  const auto make = !expands                                   ? by_indices
                    : cost.strategy == SpmmStrategy::registers ? in_registers
                                                               : by_dense_tiles;
  pass.method = make(problem, columns.size(), kMaxSparseSide);
  // Two workers that share a chunk both pack it, and may store into the same lines of y.
  const int64_t chunks = ceil_div(columns.size(), pass.method->needs().chunk_columns);
  if (chunks % 2 == 1 && chunks < 8 && columns.size() >= 2 * kLeastSplitColumns * chunks &&
      w.rows < kMostSplitRowsPerColumn * columns.size()) {
    // In whole tiles of every kernel.
    const int64_t widest =
        round_up(ceil_div(columns.size(), chunks + 1), kMaxTileVectors * problem.lanes());
    pass.method = make(problem, columns.size(), widest);
  }
  const SpmmMethod::Needs& needs = pass.method->needs();
  if (w.has_masks()) pass.fallback = by_nonzeros_only(problem, needs.chunk_columns);
  for (const SpmmMethod* method : {pass.method.get(), pass.fallback.get()}) {
    if (method == nullptr) continue;
    program.packed_bytes = std::max(program.packed_bytes, method->needs().packed_bytes);
    program.scratch_bytes = std::max(program.scratch_bytes, method->needs().scratch_bytes);
  }

  pass.chunks = ceil_div(columns.size(), needs.chunk_columns);
  // Every worker that takes a share of a chunk packs the chunk, so whole chunks are preferred.
  const int64_t workers = program.workers;
  const bool chunks_suffice = pass.chunks >= 4 * workers || pass.chunks % workers == 0;
  const int64_t wanted = ceil_div(tasks_for(cost.cycles, program.workers), pass.chunks);
  const int64_t worthwhile = w.rows / needs.task_rows / workers * workers;
  const int64_t least = chunks_suffice ? 1 : workers;
  int64_t shares = std::max(least, std::min(wanted, worthwhile));
  if (columns.begin == 0 && workers > 1) shares = schedule.size("shares", shares, 1, 4 * shares);
  pass.row_cuts = balanced_cuts(w, needs.row_cost, shares);
}

StrategyCost choose_strategy(const CpuSpmm& problem, SpmmStrategy given, int64_t columns,
                             std::string_view knob, const Choices& choices) {
  const StrategyCost untuned = strategy_cost(problem, given, columns);
  if (!choices.are_open() || given != SpmmStrategy::automatic || !problem.w->has_masks()) {
    return untuned;
  }
  using enum SpmmStrategy;
  const std::array names{name_of(registers), name_of(indices), name_of(dense_tiles)};
  const size_t index = choices.among(knob, names, static_cast<size_t>(untuned.strategy) - 1);
  return strategy_cost(problem, static_cast<SpmmStrategy>(index + 1), columns);
}

}  // namespace

SpmmProgram::SpmmProgram(const SpmmProblem& given, const SparseStorage& matrix,
                         const Machine& target)
    : problem(given), machine(target) {
  const InlineLayout& x = problem.x;
  const InlineLayout& y = problem.y;
  product = {machine.isa, &matrix, x.dtype, {nullptr, x.byte_strides[0], x.byte_strides[1]}};
  if (y.element_count() == 0) return;
  table_bytes = CompiledEpilogue::table_bytes(problem.epilogue, matrix.rows);

  const int64_t percent =
      std::llround(100 * static_cast<double>(matrix.nonzeros) / static_cast<double>(matrix.rows) /
                   static_cast<double>(std::max<int64_t>(matrix.columns, 1)));
  const Choices choices =
      Choices::of("spmm on ", name_of(machine.isa), ": ", name_of(matrix.dtype), " ",
                  name_of(matrix.layout), ", ", percent, "% full, and ", x, " to ", y);
  const Choices schedule = on_threads(choices, machine.max_workers);
  const auto untuned_cycles = [&](int64_t count) {
    return strategy_cost(product, problem.strategy, count).cycles;
  };
  const auto add = [&](Range columns, std::string_view knob) {
    add_pass(*this, columns,
             choose_strategy(product, problem.strategy, columns.size(), knob, choices), schedule);
  };

  // Columns that would leave a vector part empty may be cheaper in a pass of their own.
  const int64_t columns = x.shape[1];
  const int64_t whole = columns - columns % product.lanes();
  const double cycles = untuned_cycles(columns);
  workers = workers_for(schedule, cycles, machine.max_workers);
  if (whole > 0 && whole < columns && problem.strategy == SpmmStrategy::automatic &&
      choices.flag("last columns apart", untuned_cycles(whole) + untuned_cycles(columns - whole) <
                                             kMostCyclesApart * cycles)) {
    add({0, whole}, "strategy");
    add({whole, columns}, "strategy of the last columns");
  } else {
    add({0, columns}, "strategy");
  }
  for (const SpmmPass& pass : passes) tasks += pass.tasks();
  workers = static_cast<int>(std::min<int64_t>(workers, tasks));
  Carver carver;
  carver.take(kCacheLine);
  packed_offset = carver.take(packed_bytes);
  scratch_offset = carver.take(scratch_bytes);
  worker_bytes = carver.size();
}

}  // namespace bandloom::detail
