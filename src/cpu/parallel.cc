#include "cpu/parallel.h"

#include <atomic>
#include <cmath>
#include <exception>
#include <utility>

#include "core/checks.h"
#include "core/interruption.h"
#include "cpu/float_mode.h"

namespace bandloom::detail {
namespace {

// With n workers a job takes cycles / n + n * kCyclesPerHandOver, which is least at the root. That
// holds for a few that are awake; many must each have enough work to be worth waking.
constexpr double kCyclesPerHandOver = 2500;
constexpr double kCyclesPerWorker = 20000;
constexpr double kLeastCyclesPerTask = 30000;
// Ten milliseconds, since odd strides can make a task take many times its estimate.
constexpr double kMostCyclesPerTask = 3e7;
constexpr double kTasksPerWorker = 16;

struct Job {
  ErasedBody call;
  const void* body;
  uint64_t mode = float_mode();
  Interruption* interruption = Interruption::current();
  mutable std::atomic<bool> failed{false};
  mutable std::exception_ptr failure = nullptr;
};

void run_task(const void* context, int64_t task, int worker) noexcept {
  const Job& job = *static_cast<const Job*>(context);
  if (job.failed.load(std::memory_order_relaxed)) return;
  const uint64_t own_mode = float_mode();
  if (own_mode != job.mode) set_float_mode(job.mode);
  Interruption* const own_interruption = std::exchange(Interruption::current(), job.interruption);
  try {
    check_interruption();
    job.call(job.body, task, worker);
  } catch (...) {
    if (!job.failed.exchange(true)) job.failure = std::current_exception();
  }
  Interruption::current() = own_interruption;
  if (own_mode != job.mode) set_float_mode(own_mode);
}

}  // namespace

void run_tasks(Executor& executor, int64_t tasks, int workers, ErasedBody call, const void* body) {
  if (workers == 1) {
    for (int64_t task = 0; task < tasks; ++task) {
      check_interruption();
      call(body, task, 0);
    }
    return;
  }
  const Job job{call, body};
  executor.parallel_for(tasks, workers, run_task, &job);
  if (job.failed) std::rethrow_exception(job.failure);
  // It may have been noticed while this thread waited for the last task.
  check_interruption();
}

int most_workers(int limit) {
  check_max_workers(limit);
  return limit > 0 ? std::min(limit, kMaxThreads) : get_num_threads();
}

int workers_for(double cycles, int limit) {
  const double most = most_workers(limit);
  const double wanted = std::max(cycles / kCyclesPerWorker, std::sqrt(cycles / kCyclesPerHandOver));
  // Rounded down on purpose. From 1.5 to 2, a second worker saves a quarter only if it is awake and
  // shares a cache with the caller; otherwise it adds half.
  return static_cast<int>(std::clamp(wanted, 1.0, most));
}

Choices on_threads(const Choices& choices, int limit) {
  return choices.with(", threads: ", most_workers(limit));
}

int workers_for(const Choices& schedule, double cycles, int limit) {
  return static_cast<int>(
      schedule.size("threads", workers_for(cycles, limit), 1, most_workers(limit)));
}

int64_t tasks_for(double cycles, int workers) {
  const double each = cycles / workers;
  const double for_balance =
      workers == 1 ? 1 : std::clamp(each / kLeastCyclesPerTask, 1.0, kTasksPerWorker);
  return workers *
         static_cast<int64_t>(std::max(for_balance, std::ceil(each / kMostCyclesPerTask)));
}

}  // namespace bandloom::detail
