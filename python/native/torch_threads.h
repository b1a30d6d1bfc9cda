// Runs our tasks on torch's OpenMP threads. After each of torch's operators those spin for
// milliseconds, on the very cores that our own pool would need.
#pragma once

#include <optional>

#include "arrays.h"
#include "cpu/borrowed_executor.h"
#include "unlocked.h"

namespace bandloom::python {

/// In a worker of torch's DataLoader, makes one thread the default. A count that was chosen in this
/// process stays, and so does BANDLOOM_NUM_THREADS.
void settle_thread_count();
void choose_thread_count(int count);

/// The scope of a computation on `input`: without the GIL, and on torch's threads if that is one of
/// its tensors and it has several.
class Computation {
 public:
  explicit Computation(const Array& input) : borrowed_(borrow_threads(input)) {}

 private:
  static std::optional<detail::BorrowedExecutor> borrow_threads(const Array& input);

  std::optional<detail::BorrowedExecutor> borrowed_;
  Unlocked unlocked_;
};

}  // namespace bandloom::python
