// Gives up the GIL, and takes it.
#pragma once

#include <nanobind/nanobind.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/interruption.h"

namespace bandloom::python {

/// Python ends a daemon thread that asks for the GIL after the interpreter's end by unwinding its
/// stack, which aborts the process at the first destructor or task. So the thread sleeps instead.
template <class Take>
auto or_sleep_for_ever(const Take& take) {
  try {
    return take();
  } catch (...) {
    for (;;) pause();
  }
}

class Locked {
 public:
  Locked() : state_(or_sleep_for_ever([] { return PyGILState_Ensure(); })) {}
  ~Locked() { PyGILState_Release(state_); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;

 private:
  PyGILState_STATE state_;
};

/// For a computation, which a signal handler's exception then stops.
class Unlocked {
 public:
  Unlocked() = default;
  ~Unlocked() {
    or_sleep_for_ever([this] { PyEval_RestoreThread(state_); });
  }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;

 private:
  // The exception stays set, for the translator of `Interrupted`.
  static bool handler_raised() {
    // Python handles signals only on its main thread.
    if (syscall(SYS_gettid) != getpid()) return false;
    const Locked locked;
    return PyErr_CheckSignals() != 0;
  }

  PyThreadState* state_ = PyEval_SaveThread();
  detail::Interruption interruption_{handler_raised};
};

}  // namespace bandloom::python
