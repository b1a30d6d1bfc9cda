// The kernels' platform on a host: Huawei's simulator with __CPU_SIM, and else its cost model.
#pragma once

#include <cstdio>

#ifdef __COSTMODEL
// Where the device's headers report a broken assertion.
namespace cce {
using std::printf;
}
// PTO uses the namespace std, where C++23 has another type of this name.
namespace pto {
using float32_t = float;
}
#endif

#include <pto/pto-inst.hpp>

#ifdef __COSTMODEL
// The cost model declares these, but does not include them.
#include <pto/npu/a2a3/TAxpy.hpp>
#include <pto/npu/a2a3/TExpandS.hpp>
#include <pto/npu/a2a3/TLRelu.hpp>
#endif

#define BANDLOOM_CORE inline

namespace bandloom::ascend {

/// Each library defines these for the core that its thread stands for.
void signal_partners(int pipe, int counter);
void await_partners(int counter);

#ifdef __COSTMODEL
/// The cost model takes address 0 for a tile that has no place.
constexpr int kFirstOnChip = 1 << 24;

template <class... Arguments>
void record(const char* name, Arguments... arguments) {
  const pto::mocker::PtoInstrScope scope("SYNC");
  pto::mocker::RecordCceCall(name, 0, arguments...);
}
#else
constexpr int kFirstOnChip = 0;

/// The simulator runs a core's instructions one after another.
template <class... Arguments>
void record(const char* /*name*/, Arguments... /*arguments*/) {}
#endif

template <pipe_t kFrom, pipe_t kTo>
void raise_flag(int event) {
  record("set_flag", kFrom, kTo, event);
}

template <pipe_t kFrom, pipe_t kTo>
void await_flag(int event) {
  record("wait_flag", kFrom, kTo, event);
}

template <pipe_t kPipe>
void drain() {
  record("pipe_barrier", kPipe);
}

template <pipe_t kPipe>
void tell_partners(int counter) {
  signal_partners(kPipe, counter);
}

}  // namespace bandloom::ascend
