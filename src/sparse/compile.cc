// Checks a sparse product, chooses its methods, and cuts it into tasks.
#include <algorithm>
#include <array>
#include <utility>

#include "core/checks.h"
#include "core/element.h"
#include "core/parallel.h"
#include "simd/epilogue_checks.h"
#include "sparse/costs.h"
#include "sparse/program.h"

namespace bandloom {
namespace {

// In the order of `SpmmStrategy`.
constexpr std::array<std::string_view, 4> kStrategyNames{"auto", "registers", "indices",
                                                         "dense_tiles"};

}  // namespace

SpmmStrategy parse_spmm_strategy(std::string_view name) {
  const auto* found = std::ranges::find(kStrategyNames, name);
  if (found == kStrategyNames.end()) {
    detail::fail("strategy is '", name, "'; it must be one of ",
                 std::vector(kStrategyNames.begin(), kStrategyNames.end()));
  }
  return static_cast<SpmmStrategy>(found - kStrategyNames.begin());
}

namespace detail {
namespace {

// Whole tiles of every kernel: of four, six or eight rows.
constexpr int64_t kRowUnit = 24;

void check_problem(const SparseStorage& w, const Layout& x, const Layout& y,
                   const SpmmOptions& options) {
  check_layout(x, "x");
  if (!is_narrow_float(x.dtype)) {
    fail<TypeError>("x has type ", x.dtype, "; it must be float32, float16 or bfloat16");
  }
  if (x.rank() != 2 || x.shape[0] != w.columns) {
    fail("w has shape ", Dims{w.rows, w.columns}, " and x has shape ", x.shape, "; x must be (",
         w.columns, ", N)");
  }
  check_matches(y, y.dtype, {w.rows, x.shape[1]}, "out");
  check_product({"x", "w", x.dtype, x.dtype, y.dtype, w.rows, w.columns}, options.epilogue);
  if (static_cast<size_t>(options.strategy) >= kStrategyNames.size()) {
    fail("strategy is unknown: ", static_cast<int>(options.strategy));
  }
}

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
  const int64_t places = w.has_masks() ? ceil_div(w.rows, unit) : std::ssize(w.bands) - 1;
  const auto row_at = [&](int64_t i) {
    return w.has_masks() ? std::min(i * unit, w.rows) : w.bands[i].row;
  };
  const auto work_before = [&](int64_t i) {
    const int64_t entries = w.has_masks() ? w.offsets[row_at(i)] : w.tiles[w.bands[i].tile].entry;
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

void add_pass(SpmmProgram& program, Range columns, StrategyCost cost) {
  const SpmmProblem& problem = program.problem;
  const SparseStorage& w = *problem.w;
  SpmmPass& pass = program.passes.emplace_back();
  pass.columns = columns;
  const bool expands = cost.strategy != SpmmStrategy::indices;
  const auto make = !expands                                   ? by_indices
                    : cost.strategy == SpmmStrategy::registers ? in_registers
                                                               : by_dense_tiles;
  pass.method = make(problem, columns.size());
  const SpmmMethod::Needs& needs = pass.method->needs();
  if (expands || w.stores_zeros()) pass.fallback = by_nonzeros_only(problem, needs.chunk_columns);
  for (const SpmmMethod* method : {pass.method.get(), pass.fallback.get()}) {
    if (method == nullptr) continue;
    program.packed_bytes = std::max(program.packed_bytes, method->needs().packed_bytes);
    program.scratch_bytes =
        std::max(program.scratch_bytes, round_up(method->needs().scratch_bytes, kCacheLine));
  }

  pass.chunks = ceil_div(columns.size(), needs.chunk_columns);
  // Every worker that takes a share of a chunk packs the chunk, so whole chunks are preferred.
  const int64_t workers = program.workers;
  const bool chunks_suffice = pass.chunks >= 4 * workers || pass.chunks % workers == 0;
  const int64_t wanted = ceil_div(tasks_for(cost.cycles, program.workers), pass.chunks);
  const int64_t worthwhile = w.rows / needs.task_rows / workers * workers;
  const int64_t least = chunks_suffice ? 1 : workers;
  pass.row_cuts = balanced_cuts(w, needs.row_cost, std::max(least, std::min(wanted, worthwhile)));
}

}  // namespace

std::shared_ptr<const SpmmProgram> compile_spmm(std::shared_ptr<const SparseStorage> w,
                                                const Layout& x, const Layout& y,
                                                const SpmmOptions& options) {
  check_problem(*w, x, y, options);
  const auto program = std::make_shared<SpmmProgram>();
  program->x = x;
  program->y = y;
  SpmmProblem& problem = program->problem;
  problem.isa = active_isa();
  problem.w = std::move(w);
  problem.x_dtype = x.dtype;
  problem.x = {nullptr, x.byte_strides[0], x.byte_strides[1]};
  if (y.element_count() == 0) return program;
  problem.epilogue =
      CompiledEpilogue(problem.isa, options.epilogue, false, y.dtype, {problem.w->rows});

  // Columns that would leave a vector part empty may be cheaper in a pass of their own.
  const int64_t columns = x.shape[1];
  const int64_t whole = columns - columns % problem.lanes();
  const StrategyCost all = strategy_cost(problem, options.strategy, columns);
  program->workers = workers_for(all.cycles, options.max_workers);
  if (whole > 0 && whole < columns && options.strategy == SpmmStrategy::automatic) {
    const StrategyCost head = strategy_cost(problem, options.strategy, whole);
    const StrategyCost tail = strategy_cost(problem, options.strategy, columns - whole);
    if (head.cycles + tail.cycles < all.cycles) {
      add_pass(*program, {0, whole}, head);
      add_pass(*program, {whole, columns}, tail);
    }
  }
  if (program->passes.empty()) add_pass(*program, {0, columns}, all);
  int64_t tasks = 0;
  for (const SpmmPass& pass : program->passes) tasks += pass.tasks();
  program->workers = static_cast<int>(std::min<int64_t>(program->workers, tasks));
  return program;
}

}  // namespace detail
}  // namespace bandloom
