// What the cost models know of a core, besides its caches.
#pragma once

#include "bandloom/cpu.h"

namespace bandloom::detail {

/// The cycles between two independent instructions on whole vectors.
struct CoreRates {
  double multiply_add = 0.5;
  double load = 0.5;
  double permute = 1;  ///< of 32-bit lanes across the vector

  /// Whether a vector goes through the core in two halves, so that half of one is faster.
  bool splits_vectors() const { return multiply_add > 0.5; }
};

/// From this CPU's maker and family.
CoreRates core_rates(Isa isa);

}  // namespace bandloom::detail
