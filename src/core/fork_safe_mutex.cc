#include "core/fork_safe_mutex.h"

#include <pthread.h>

#include <utility>

namespace bandloom::detail {
namespace {

ForkSafeMutex* newest_mutex = nullptr;

}  // namespace

ForkSafeMutex::ForkSafeMutex() noexcept : next_(std::exchange(newest_mutex, this)) {
  if (next_ != nullptr) return;
  const auto lock_all = [] {
    for (ForkSafeMutex* each = newest_mutex; each != nullptr; each = each->next_) each->lock();
  };
  const auto unlock_all = [] {
    for (ForkSafeMutex* each = newest_mutex; each != nullptr; each = each->next_) each->unlock();
  };
  pthread_atfork(lock_all, unlock_all, unlock_all);
}

}  // namespace bandloom::detail
