// The constants are cycles of Zen 5, fitted to its 512-bit and 256-bit kernels.
#include "cpu/sparse/costs.h"

#include <algorithm>
#include <bit>

#include "cpu/sparse/index_panels.h"

namespace bandloom::detail {
namespace {

struct Model {
  const CpuSpmm& problem;
  int64_t columns;
  int64_t lanes = problem.lanes();
  bool is_wide = lanes == kMaxLanes;
  double rows = static_cast<double>(problem.w->rows);
  double words = rows * static_cast<double>(problem.w->words_per_row());
  double moving = 0.5 * (rows + static_cast<double>(problem.w->columns)) * columns;
  // Of the expanded weights.
  double vectors =
      words * kWordBits / static_cast<double>(lanes * (problem.multiplies_pairs() ? 2 : 1));

  double in_registers() const {
    const int64_t most = problem.kernels_in_registers().most_columns;
    if (problem.picks_x()) {
      const double per_column = problem.multiplies_pairs() ? 1.1 : 3.2;
      return words * (3.5 * ceil_div(columns, most) + per_column * columns) + rows * 8.0 * columns;
    }
    const double expansion = is_wide ? 2.6 : 1.8;
    const double per_column = !is_wide && problem.w->dtype == DType::f32 ? 0.65 : 0.36;
    return vectors * (expansion * ceil_div(columns, most) + per_column * columns) +
           rows * 6.0 * columns;
  }

  double by_dense_tiles() const {
    const double expansion = problem.multiplies_pairs() ? 9 : is_wide ? 6 : 4;
    return vectors * (expansion + 0.62 * round_up(columns, lanes));
  }

  double by_lists() const {
    const SparseStorage& w = *problem.w;
    const int64_t chunk = list_chunk(problem, columns);
    const double segments =
        rows * ceil_div(w.words_per_row(), list_words(w, list_width(problem, chunk)));
    const auto entries = static_cast<double>(w.offsets.back());
    // Listing is scalar work, which suffers most when another thread shares the core.
    const double listing = problem.isa == Isa::avx512_bf16 ? 10 : 22;
    return ceil_div(columns, chunk) * (listing * words + 0.2 * entries + 21 * segments) +
           per_entry() * entries;
  }

  double by_stored_indices(double segments) const {
    const auto entries = static_cast<double>(problem.w->nonzeros);
    return ceil_div(columns, IndexPanels::most_columns(problem)) * (0.8 * entries + 8 * segments) +
           (columns <= 4 ? 0.55 : per_entry()) * entries;
  }

  double per_entry() const { return (is_wide ? 1.05 : 0.9) * ceil_div(columns, lanes); }

  double of(SpmmStrategy strategy) const {
    if (strategy == SpmmStrategy::registers) return moving + in_registers();
    if (strategy == SpmmStrategy::dense_tiles) return moving + by_dense_tiles();
    return moving + (problem.w->has_masks()
                         ? by_lists()
                         : by_stored_indices(static_cast<double>(problem.w->segments.size())));
  }
};

}  // namespace

StrategyCost strategy_cost(const CpuSpmm& problem, SpmmStrategy strategy, int64_t columns) {
  const Model model{problem, columns};
  if (!problem.w->has_masks()) strategy = SpmmStrategy::indices;
  if (strategy != SpmmStrategy::automatic) return {strategy, model.of(strategy)};
  return std::ranges::min({strategy_cost(problem, SpmmStrategy::registers, columns),
                           strategy_cost(problem, SpmmStrategy::indices, columns),
                           strategy_cost(problem, SpmmStrategy::dense_tiles, columns)},
                          {}, &StrategyCost::cycles);
}

int64_t faster_tile_columns(const SparseStorage& w, Isa isa, int64_t columns) {
  if (!w.has_masks()) return 0;
  const CpuSpmm problem{isa, &w, w.dtype, {}};
  const int64_t width = list_width(problem, list_chunk(problem, columns));
  const auto tile_columns =
      static_cast<int64_t>(std::bit_floor<uint64_t>(kTileOfXBytes / (4 * width)));
  const Model model{problem, columns};
  const double cycles =
      model.moving + model.by_stored_indices(model.rows * ceil_div(w.columns, tile_columns));
  // The estimates are not so good that less would be worth the bytes.
  return cycles < 0.95 * strategy_cost(problem, SpmmStrategy::automatic, columns).cycles
             ? tile_columns
             : 0;
}

}  // namespace bandloom::detail
