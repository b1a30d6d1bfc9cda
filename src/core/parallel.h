// How operators hand work to an executor.
#pragma once

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include <algorithm>
#include <cstdint>

#include "bandloom/executor.h"
#include "bandloom/tensor.h"

namespace bandloom::detail {

/// The rounding and denormal mode of the calling thread.
inline uint64_t float_mode() {
#if defined(__x86_64__)
  constexpr unsigned kStatusFlags = 0x3F;
  return _mm_getcsr() & ~kStatusFlags;
#elif defined(__aarch64__)
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
#else
  return 0;
#endif
}

inline void set_float_mode([[maybe_unused]] uint64_t mode) {
#if defined(__x86_64__)
  _mm_setcsr(static_cast<unsigned>(mode));
#elif defined(__aarch64__)
  asm volatile("msr fpcr, %0" : : "r"(mode));
#endif
}

/// Calls `body(task, worker)` for each task, under the caller's floating-point mode.
template <class Body>
void parallel_for(Executor& executor, int64_t tasks, int workers, const Body& body) {
  if (workers == 1) {
    for (int64_t task = 0; task < tasks; ++task) body(task, 0);
    return;
  }
  struct Context {
    const Body* body;
    uint64_t mode;
  };
  const Context context{&body, float_mode()};
  const Executor::Task run = [](const void* erased, int64_t task, int worker) noexcept {
    const auto* caller = static_cast<const Context*>(erased);
    const uint64_t own_mode = float_mode();
    if (own_mode != caller->mode) set_float_mode(caller->mode);
    (*caller->body)(task, worker);
    if (own_mode != caller->mode) set_float_mode(own_mode);
  };
  executor.parallel_for(tasks, workers, run, &context);
}

/// Cycles of work that pay for a hand-over to another core.
inline constexpr double kCyclesPerWorker = 20000;

/// How many of `limit` workers (0: the library's setting) a job of about `cycles` should use.
inline int workers_for(double cycles, int limit) {
  const double most = limit > 0 ? std::min(limit, kMaxThreads) : get_num_threads();
  return static_cast<int>(std::clamp(cycles / kCyclesPerWorker, 1.0, most));
}

/// How many tasks to cut a job into: several per worker, if they stay large, so that a slow core
/// holds nobody up.
inline int64_t tasks_for(double cycles, int workers) {
  if (workers == 1) return 1;
  return workers * static_cast<int64_t>(std::clamp(cycles / workers / 30000, 1.0, 16.0));
}

/// Share `index` of `total` items cut into `shares` that differ by at most one.
inline Range even_share(int64_t total, int64_t shares, int64_t index) {
  const auto start = [&](int64_t i) { return total / shares * i + total % shares * i / shares; };
  return {start(index), start(index + 1)};
}

}  // namespace bandloom::detail
