#pragma once

#include <mutex>

namespace bandloom::detail {

/// Held across a fork, so that the child finds what it guards whole and unlocked. Define it at
/// namespace scope, and take no other one while it is held.
class ForkSafeMutex : public std::mutex {
 public:
  ForkSafeMutex() noexcept;

 private:
  ForkSafeMutex* next_;
};

}  // namespace bandloom::detail
