#include "cpu/plan_cache.h"

namespace bandloom::detail {

// Never destroyed, since other threads may still compute while the process exits.
Recent& plan_cache() {
  static auto& cache = *new Recent({kMaxCachedPlans, kMaxCachedBytes});
  return cache;
}

}  // namespace bandloom::detail
