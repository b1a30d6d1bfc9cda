#pragma once

#include <utility>

#include "bandloom/executor.h"

namespace bandloom::detail {

/// While it lives, the default executor hands this thread's jobs to another.
class BorrowedExecutor {
 public:
  explicit BorrowedExecutor(Executor& executor) : outer_(std::exchange(current(), &executor)) {}
  ~BorrowedExecutor() { current() = outer_; }
  BorrowedExecutor(const BorrowedExecutor&) = delete;
  BorrowedExecutor& operator=(const BorrowedExecutor&) = delete;

  /// Null if there is none.
  static Executor*& current();

 private:
  Executor* outer_;
};

}  // namespace bandloom::detail
