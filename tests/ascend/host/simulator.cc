// The kernels on Huawei's simulator. The three cores of a group are threads if they signal.
#include <array>
#include <semaphore>
#include <thread>
#include <vector>

#include "host_driver.h"

namespace bandloom::ascend {
namespace {

struct Counter {
  std::counting_semaphore<> signals{0};
};
/// Of each counter, between the Cube core and each Vector core.
using Group = std::array<std::array<Counter, kVectorCores>, 2>;

thread_local Group* own_group = nullptr;
thread_local int own_member = 0;

template <class Act>
void for_each_partner(int counter, const Act& act) {
  for (int i = 0; i < kVectorCores; ++i) {
    if (own_member == 0 || own_member == i + 1) act((*own_group)[counter][i].signals);
  }
}

struct Simulator {
  static void note(const char* /*what*/, const void* /*address*/, size_t /*bytes*/) {}

  template <class Job>
  static int run(const Job& job, int cores) {
    for (int core = 0; core < cores; ++core) {
      Group group;
      const auto run_as = [&](int member) {
        own_group = &group;
        own_member = member;
        run_member(job, {core, cores}, member);
      };
      std::vector<std::jthread> threads;
      for (int member = 0; member < kMembers; ++member) {
        std::is_same_v<Job, ProductJob> ? void(threads.emplace_back(run_as, member))
                                        : run_as(member);
      }
    }
    return 0;
  }
};

}  // namespace

void signal_partners(int /*pipe*/, int counter) {
  for_each_partner(counter, [](auto& signals) { signals.release(); });
}

void await_partners(int counter) {
  for_each_partner(counter, [](auto& signals) { signals.acquire(); });
}

}  // namespace bandloom::ascend

bandloom::ascend::Driver* bandloom_ascend_driver(int contract) {
  static bandloom::ascend::HostDriver<bandloom::ascend::Simulator> driver;
  return contract == bandloom::ascend::kContract ? &driver : nullptr;
}
