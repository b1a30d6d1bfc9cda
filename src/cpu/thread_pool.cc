// The default executor. The caller is worker 0 and never waits for a worker that has not started,
// so a sleeping or descheduled thread costs parallelism but no latency.
#include <hwy/cache_control.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <exception>
#include <mutex>
#include <new>
#include <thread>

#include "bandloom/executor.h"
#include "core/interruption.h"
#include "cpu/borrowed_executor.h"

namespace bandloom {
namespace {

// Long enough to bridge back-to-back calls from Python; short enough to free the cores for the
// next library.
constexpr auto kSpinTime = std::chrono::microseconds(200);

class Pool {
 public:
  /// Returns false, having done nothing, if another job is running.
  bool try_run(int64_t tasks, int workers, Executor::Task run, const void* context) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    workers = std::min(workers, grow(workers));
    job_ = {run, context, workers};
    // Each worker starts on a fixed share, so repeated calls find their data in the same core's
    // cache; a worker that runs out takes from the others.
    for (int worker = 0; worker < workers; ++worker) {
      seats_[worker].next.store(tasks * worker / workers, std::memory_order_relaxed);
      seats_[worker].end = tasks * (worker + 1) / workers;
    }
    open_ = true;
    for (int worker = 1; worker < workers; ++worker) wake(seats_[worker]);
    work(0);
    open_ = false;
    for (int64_t spins = 0; inside_ != 0; ++spins) {
      if (spins < kSpinsBeforeYield) {
        hwy::Pause();
      } else {
        std::this_thread::yield();
        if (auto* interruption = detail::Interruption::current()) interruption->poll();
      }
    }
    busy_.store(false, std::memory_order_release);
    return true;
  }

 private:
  static constexpr int kSpinsBeforeYield = 2000;

  struct Job {
    Executor::Task run = nullptr;
    const void* context = nullptr;
    int workers = 0;
  };

  struct alignas(64) Seat {
    std::atomic<int64_t> next{0};
    int64_t end = 0;
    std::atomic<bool> called{false};
    std::atomic<bool> asleep{false};
    std::mutex mutex;
    std::condition_variable bell;
  };

  // Returns how many workers there are, which is fewer than `wanted` if the system refuses.
  int grow(int wanted) {
    if (started_ >= wanted) return started_;
    // New threads inherit this mask, which leaves signals to the application's own threads.
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&all, fault);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    while (started_ < wanted && start(started_)) ++started_;
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    return started_;
  }

  bool start(int worker) {
    try {
      std::thread([this, worker] { serve(worker); }).detach();
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

  static void wake(Seat& seat) {
    seat.called = true;
    if (seat.asleep) {
      const std::scoped_lock lock(seat.mutex);
      seat.bell.notify_one();
    }
  }

  static void await_call(Seat& seat) {
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    while (!seat.called && std::chrono::steady_clock::now() < deadline) hwy::Pause();
    if (!seat.called) {
      std::unique_lock lock(seat.mutex);
      seat.asleep = true;
      seat.bell.wait(lock, [&] { return seat.called.load(); });
      seat.asleep = false;
    }
    seat.called = false;
  }

  [[noreturn]] void serve(int worker) {
    for (;;) {
      await_call(seats_[worker]);
      // Entering before looking means that the caller either sees us inside or we see it closed.
      ++inside_;
      if (open_ && worker < job_.workers) work(worker);
      --inside_;
    }
  }

  void work(int worker) {
    for (int turn = 0; turn < job_.workers; ++turn) {
      Seat& seat = seats_[(worker + turn) % job_.workers];
      while (seat.next.load(std::memory_order_relaxed) < seat.end) {
        const int64_t task = seat.next.fetch_add(1, std::memory_order_relaxed);
        if (task < seat.end) job_.run(job_.context, task, worker);
      }
    }
  }

  std::atomic<bool> busy_{false};
  std::atomic<bool> open_{false};
  std::atomic<int> inside_{0};
  int started_ = 1;
  Job job_;
  std::array<Seat, kMaxThreads> seats_;
};

// A pool is never destroyed: its threads may outlive `main`. The child of a fork has none of them
// and may have inherited their locks, so it abandons the pool and starts another.
std::atomic<Pool*> current_pool{nullptr};
[[maybe_unused]] const int fork_handler =
    pthread_atfork(nullptr, nullptr, [] { current_pool = nullptr; });

Pool* shared_pool() {
  Pool* pool = current_pool.load(std::memory_order_acquire);
  if (pool != nullptr) return pool;
  auto* fresh = new (std::nothrow) Pool;
  if (current_pool.compare_exchange_strong(pool, fresh)) return fresh;
  delete fresh;
  return pool;
}

class PoolExecutor final : public Executor {
 public:
  void parallel_for(int64_t tasks, int max_workers, Task run, const void* context) override {
    const auto workers = static_cast<int>(std::min<int64_t>({tasks, max_workers, kMaxThreads}));
    if (Executor* const other = detail::BorrowedExecutor::current();
        other != nullptr && workers > 1) {
      return other->parallel_for(tasks, workers, run, context);
    }
    Pool* pool = workers > 1 ? shared_pool() : nullptr;
    if (pool != nullptr && pool->try_run(tasks, workers, run, context)) return;
    for (int64_t task = 0; task < tasks; ++task) run(context, task, 0);
  }
};

}  // namespace

Executor*& detail::BorrowedExecutor::current() {
  thread_local Executor* current = nullptr;
  return current;
}

Executor& default_executor() {
  static PoolExecutor executor;
  return executor;
}

}  // namespace bandloom
