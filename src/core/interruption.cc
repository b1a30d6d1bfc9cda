#include "core/interruption.h"

#include <ctime>
#include <utility>

namespace bandloom::detail {
namespace {

constexpr int64_t kMillisecondsPerPoll = 50;

// The coarse clock takes a fifth of the time, which shows in small batches.
int64_t milliseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

}  // namespace

Interruption::Interruption(bool (*is_wanted)())
    : is_wanted_(is_wanted), outer_(std::exchange(current(), this)) {}

Interruption::~Interruption() {
  current() = outer_;
}

Interruption*& Interruption::current() {
  thread_local Interruption* current = nullptr;
  return current;
}

bool Interruption::poll() noexcept {
  if (!happened_ && std::this_thread::get_id() == owner_) {
    if (const int64_t now = milliseconds(); now >= next_poll_) {
      // A short call never polls.
      happened_ = next_poll_ != 0 && is_wanted_();
      next_poll_ = now + kMillisecondsPerPoll;
    }
  }
  return happened_;
}

}  // namespace bandloom::detail
