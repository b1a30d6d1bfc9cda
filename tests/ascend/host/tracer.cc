// The kernels on Huawei's cost model, which computes nothing. It appends the device's instructions
// to the file that BANDLOOM_TRACE names, for tests/ascend/replay.py.
#include <fstream>
#include <string>

#include "host_driver.h"

namespace bandloom::ascend {
namespace {

std::ofstream open_trace() {
  const char* const path = std::getenv("BANDLOOM_TRACE");
  return std::ofstream(path == nullptr ? "" : path, std::ios::app);
}

// A line has a name, its cycles and its arguments. An instruction of PTO is several such calls, and
// then the time until its results are there.
void write_calls(std::ofstream& trace) {
  for (const pto::mocker::PtoInstrRecord& instruction : pto::mocker::GetTrace().executed_pto) {
    uint64_t latency = instruction.total_cycles;
    for (const auto& call : instruction.cce_calls) latency -= call.cycles;
    for (const auto& call : instruction.cce_calls) {
      trace << call.name << ' ' << call.cycles;
      for (const uint64_t argument : call.args) trace << ' ' << argument;
      trace << '\n';
    }
    trace << "done " << latency << '\n';
  }
}

struct Tracer {
  static void note(const char* what, const void* address, size_t bytes) {
    open_trace() << what << " 0 " << reinterpret_cast<uintptr_t>(address) << ' ' << bytes << '\n';
  }

  template <class Job>
  static int run(const Job& job, int cores) {
    std::ofstream trace = open_trace();
    for (int core = 0; core < cores; ++core) {
      for (int member = 0; member < kMembers; ++member) {
        pto::mocker::ResetTrace();
        run_member(job, {core, cores}, member);
        trace << "core 0 " << core << ' ' << member << '\n';
        write_calls(trace);
      }
    }
    trace << "end 0\n";
    return 0;
  }
};

}  // namespace

void signal_partners(int pipe, int counter) {
  record("tell", pipe, counter);
}

void await_partners(int counter) {
  record("await", counter);
}

}  // namespace bandloom::ascend

bandloom::ascend::Driver* bandloom_ascend_driver(int contract) {
  static bandloom::ascend::HostDriver<bandloom::ascend::Tracer> driver;
  return contract == bandloom::ascend::kContract ? &driver : nullptr;
}
