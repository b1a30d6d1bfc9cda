#include "resize/plan_cache.h"

#include <pthread.h>

#include <list>
#include <mutex>

namespace bandloom::detail {
namespace {

struct Entry {
  Layout input;
  Layout output;
  ResizeOptions options;
  Direction direction;
  Isa isa;
  int threads;
  ResizePlan plan;
};

struct Cache {
  std::mutex mutex;
  std::list<Entry> entries;  // the most recently used first
  size_t bytes = 0;
};

// Never destroyed, since other threads may still resize while the process exits.
Cache& shared_cache() {
  static auto* const cache = new Cache;
  return *cache;
}

// Held across a fork, so that the child finds the cache whole and unlocked.
[[maybe_unused]] const int fork_handler =
    pthread_atfork([] { shared_cache().mutex.lock(); }, [] { shared_cache().mutex.unlock(); },
                   [] { shared_cache().mutex.unlock(); });

}  // namespace

ResizePlan cached_plan(const Layout& input, const Layout& output, const ResizeOptions& options,
                       Direction direction) {
  Cache& cache = shared_cache();
  const Isa isa = active_isa();
  const int threads = get_num_threads();
  {
    const std::scoped_lock lock(cache.mutex);
    for (auto entry = cache.entries.begin(); entry != cache.entries.end(); ++entry) {
      if (entry->input == input && entry->output == output && entry->direction == direction &&
          entry->isa == isa && entry->threads == threads && entry->options == options) {
        cache.entries.splice(cache.entries.begin(), cache.entries, entry);
        return entry->plan;
      }
    }
  }
  ResizePlan plan = direction == Direction::forward ? ResizePlan(input, output, options)
                                                    : ResizePlan::backward(input, output, options);
  if (plan.table_size() > kMaxCachedBytes) return plan;
  const std::scoped_lock lock(cache.mutex);
  cache.entries.push_front({input, output, options, direction, isa, threads, plan});
  cache.bytes += plan.table_size();
  while (cache.entries.size() > kMaxCachedPlans || cache.bytes > kMaxCachedBytes) {
    cache.bytes -= cache.entries.back().plan.table_size();
    cache.entries.pop_back();
  }
  return plan;
}

PlanCacheSize plan_cache_size() {
  Cache& cache = shared_cache();
  const std::scoped_lock lock(cache.mutex);
  return {cache.entries.size(), cache.bytes};
}

}  // namespace bandloom::detail
