#pragma once

#include <nanobind/nanobind.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/interruption.h"

namespace bandloom::python {

/// Releases the GIL for a computation, which a signal handler's exception then stops.
class Unlocked {
  // The exception stays set, for the translator of `Interrupted`.
  static bool handler_raised() {
    // Python handles signals only on its main thread.
    if (syscall(SYS_gettid) != getpid()) return false;
    const nanobind::gil_scoped_acquire locked;
    return PyErr_CheckSignals() != 0;
  }

  nanobind::gil_scoped_release released_;
  detail::Interruption interruption_{handler_raised};
};

}  // namespace bandloom::python
