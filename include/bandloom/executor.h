#pragma once

#include <cstdint>

#pragma GCC visibility push(default)
namespace bandloom {

/// Runs an operator's tasks. Implement it to use an engine's own threads.
class Executor {
 public:
  using Task = void (*)(const void* context, int64_t task, int worker) noexcept;

  virtual ~Executor() = default;

  /// Calls `run` once for each task in [0, tasks) and returns when all have finished. `worker`
  /// must be in [0, max_workers), and calls that overlap in time must have different ones.
  virtual void parallel_for(int64_t tasks, int max_workers, Task run, const void* context) = 0;
};

/// The library's own pool. It may be used from several threads, from inside its own tasks and
/// after `fork`; a caller that finds it busy runs its tasks itself.
Executor& default_executor();

inline constexpr int kMaxThreads = 1024;

/// The most workers that a new plan may use: the last `set_num_threads`, else
/// BANDLOOM_NUM_THREADS, else the usable cores.
int get_num_threads();
void set_num_threads(int count);

}  // namespace bandloom
#pragma GCC visibility pop
