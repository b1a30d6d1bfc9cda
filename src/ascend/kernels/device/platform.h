// The flags of a real A2 or A3. Only BiSheng compiles this.
#pragma once

#include <pto/pto-inst.hpp>

#define BANDLOOM_CORE AICORE inline

namespace bandloom::ascend {

constexpr int kFirstOnChip = 0;

template <pipe_t kFrom, pipe_t kTo>
BANDLOOM_CORE void raise_flag(int event) {
  set_flag(kFrom, kTo, static_cast<event_t>(event));
}

template <pipe_t kFrom, pipe_t kTo>
BANDLOOM_CORE void await_flag(int event) {
  wait_flag(kFrom, kTo, static_cast<event_t>(event));
}

template <pipe_t kPipe>
BANDLOOM_CORE void drain() {
  pipe_barrier(kPipe);
}

/// A Cube core's signal reaches both of its Vector cores, and it waits for the signals of both.
template <pipe_t kPipe>
BANDLOOM_CORE void tell_partners(int counter) {
  constexpr uint64_t kWithinGroup = 0x21;
  ffts_cross_core_sync(kPipe, kWithinGroup | static_cast<uint64_t>(counter) << 8);
}

BANDLOOM_CORE void await_partners(int counter) {
  wait_flag_dev(counter);
}

}  // namespace bandloom::ascend
