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

}  // namespace bandloom::detail
