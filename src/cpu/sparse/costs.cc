// The constants are cycles of Zen 4, fitted to its 512-bit and 256-bit kernels.
#include "cpu/sparse/costs.h"

#include <algorithm>

#include "cpu/sparse/index_panels.h"

namespace bandloom::detail {
namespace {

struct Model {
  const CpuSpmm& problem;
  int64_t columns;
  int64_t lanes = problem.lanes();
  bool is_wide = lanes == kMaxLanes;
  // Of one multiply-add or load of a vector.
  double issue = is_wide ? 1 : 0.5;
  double rows = static_cast<double>(problem.w->rows);
  double words = rows * static_cast<double>(problem.w->words_per_row());
  // Of the expanded weights.
  double vectors =
      words * kWordBits / static_cast<double>(lanes * (problem.multiplies_pairs() ? 2 : 1));

  double in_registers() const {
    const int64_t most = problem.kernels_in_registers().most_columns;
    if (problem.picks_x()) {
      const double per_column = problem.multiplies_pairs() ? 1.1 : 3.2;
      return words * (3.5 * ceil_div(columns, most) + per_column * columns) + rows * 8.0 * columns;
    }
    const double expansion = is_wide ? 1.9 : 1.3;
    return vectors * (expansion * ceil_div(columns, most) + 1.08 * issue * columns) +
           rows * 4.0 * columns;
  }

  double by_dense_tiles() const {
    // A tile of one vector loads more than it multiplies.
    const double per_column = columns <= lanes ? 1.12 : 1.06;
    const double expansion = is_wide ? 2.2 : 1.8;
    const int64_t filled =
        is_wide && 2 * columns <= lanes ? lanes * 2 / 3 : round_up(columns, lanes);
    return vectors * (expansion + per_column * issue * filled) + 8 * rows;
  }

  double by_indices() const {
    const SparseStorage& w = *problem.w;
    const auto entries = static_cast<double>(w.nonzeros);
    const int64_t width = std::min(round_up(columns, lanes), IndexPanels::most_columns(problem));
    const auto panels = static_cast<double>(ceil_div(columns, width));
    const double loads = columns <= 4 ? 0.5 : issue * ceil_div(columns, lanes);
    const double segments =
        w.has_masks() ? rows * ceil_div(w.words_per_row(), IndexPanels::words_in_l1(width))
                      : static_cast<double>(w.segments.size());
    const double per_word = problem.isa == Isa::avx512_bf16 ? 7 : 14;
    const double decoding = w.has_masks() ? per_word * words + 0.55 * entries : 0;
    return decoding * ceil_div(columns, kMaxIndexChunk) + entries * (1.1 * loads + 0.9 * panels) +
           segments * (14 * panels + 2 * loads);
  }

  double of(SpmmStrategy strategy) const {
    const double moving = 0.25 * (rows + static_cast<double>(problem.w->columns)) * columns;
    if (strategy == SpmmStrategy::indices) return moving + by_indices();
    return moving + (strategy == SpmmStrategy::registers ? in_registers() : by_dense_tiles());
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

}  // namespace bandloom::detail
