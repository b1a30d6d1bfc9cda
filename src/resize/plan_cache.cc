#include "resize/plan_cache.h"

#include <tuple>

#include "core/choices.h"
#include "core/fork_safe_mutex.h"
#include "core/recent.h"

namespace bandloom::detail {
namespace {

// With the number of threads and the tuning.
using PlanKey = std::tuple<Layout, Layout, Direction, Isa, int, uint64_t, ResizeOptions>;

ForkSafeMutex cache_mutex;

// Never destroyed, since other threads may still resize while the process exits.
Recent<PlanKey, ResizePlan>& shared_cache() {
  static auto& cache =
      *new Recent<PlanKey, ResizePlan>(cache_mutex, {kMaxCachedPlans, kMaxCachedBytes});
  return cache;
}

}  // namespace

ResizePlan cached_plan(const Layout& input, const Layout& output, const ResizeOptions& options,
                       Direction direction) {
  const Isa isa = active_isa();
  const int threads = get_num_threads();
  const uint64_t tuning = tuning_id();
  const auto key = std::tie(input, output, direction, isa, threads, tuning, options);
  if (auto found = shared_cache().find(key)) return std::move(*found);
  ResizePlan plan = direction == Direction::forward ? ResizePlan(input, output, options)
                                                    : ResizePlan::backward(input, output, options);
  shared_cache().add(key, plan, plan.table_size());
  return plan;
}

PlanCacheSize plan_cache_size() {
  const auto [plans, bytes] = shared_cache().size();
  return {plans, bytes};
}

}  // namespace bandloom::detail
