// Lets a language binding give up a long call, as on Ctrl-C.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <thread>

namespace bandloom::detail {

/// No `Error`, so that no handler of bad input takes it.
class Interrupted : public std::exception {
 public:
  const char* what() const noexcept override { return "interrupted"; }
};

/// While it lives, the work of its thread calls `is_wanted` about twenty times a second, on that
/// thread and without a lock held, and throws `Interrupted` once it returns true.
class Interruption {
 public:
  explicit Interruption(bool (*is_wanted)());
  ~Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

  /// Of the job that this thread works on; null if that cannot be interrupted.
  static Interruption*& current();
  /// Asks, if it is time and this is the thread that made it. Returns whether to stop.
  bool poll() noexcept;

 private:
  bool (*is_wanted_)();
  Interruption* outer_;
  std::thread::id owner_ = std::this_thread::get_id();
  int64_t next_poll_ = 0;  ///< in milliseconds; 0 until the first check
  std::atomic<bool> happened_{false};
};

/// Happens before each task. A task that may take long calls it now and then, too.
inline void check_interruption() {
  Interruption* const interruption = Interruption::current();
  if (interruption != nullptr && interruption->poll()) throw Interrupted();
}

/// For a loop whose steps are too short to read the clock in each.
class InterruptionCounter {
 public:
  void add(int64_t elements) {
    since_check_ += elements + 1;
    if (since_check_ < kElementsPerCheck) return;
    since_check_ = 0;
    check_interruption();
  }

 private:
  static constexpr int64_t kElementsPerCheck = 1 << 16;
  int64_t since_check_ = 0;
};

}  // namespace bandloom::detail
