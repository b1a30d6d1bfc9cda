// Which strategy is fastest.
#pragma once

#include <cstdint>

#include "cpu/sparse/method.h"

namespace bandloom::detail {

struct StrategyCost {
  SpmmStrategy strategy;
  double cycles;
};

/// An estimate for one core and `columns` of x. `automatic` gives the cheapest of the others.
StrategyCost strategy_cost(const CpuSpmm& problem, SpmmStrategy strategy, int64_t columns);

/// The width of index tiles that would beat the layout of `w` at so many columns, or else 0.
int64_t faster_tile_columns(const SparseStorage& w, Isa isa, int64_t columns);

}  // namespace bandloom::detail
