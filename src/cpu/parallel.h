// How operators hand work to an executor.
#pragma once

#include <algorithm>
#include <cstdint>

#include "bandloom/executor.h"
#include "bandloom/tensor.h"
#include "core/choices.h"

namespace bandloom::detail {

using ErasedBody = void (*)(const void* body, int64_t task, int worker);
void run_tasks(Executor& executor, int64_t tasks, int workers, ErasedBody call, const void* body);

/// Calls `body(task, worker)` for each task, under the caller's floating-point mode. Throws what
/// the first task to fail throws, or `Interrupted`; tasks that have not begun are then left out.
template <class Body>
void parallel_for(Executor& executor, int64_t tasks, int workers, const Body& body) {
  const ErasedBody call = [](const void* erased, int64_t task, int worker) {
    (*static_cast<const Body*>(erased))(task, worker);
  };
  run_tasks(executor, tasks, workers, call, &body);
}

/// `limit`, or the library's setting if that is 0.
int most_workers(int limit);

/// How many of `limit` workers a job of about `cycles` should use.
int workers_for(double cycles, int limit);

/// For the knobs that change no bit of the result. The others must not depend on the threads.
Choices on_threads(const Choices& choices, int limit);
/// As tuned. `schedule` comes from `on_threads`, with the same `limit`.
int workers_for(const Choices& schedule, double cycles, int limit);

/// How many tasks to cut a job into: several per worker, if they stay large, so that a slow core
/// holds nobody up; and enough for a long job to be interrupted.
int64_t tasks_for(double cycles, int workers);

/// Share `index` of `total` items cut into `shares` that differ by at most one.
inline Range even_share(int64_t total, int64_t shares, int64_t index) {
  const auto start = [&](int64_t i) { return total / shares * i + total % shares * i / shares; };
  return {start(index), start(index + 1)};
}

}  // namespace bandloom::detail
