// A driver whose device's memory is the host's. `Machine` runs the launches.
#pragma once

#include <cstdlib>
#include <cstring>

#include "driver.h"
#include "product.h"
#include "vector_kernels.h"

namespace bandloom::ascend {

/// Member 0 of a group is its Cube core, and the others are its Vector cores.
constexpr int kMembers = 1 + kVectorCores;

template <class Job>
void run_member(const Job& job, Core group, int member) {
  if (member != 0) {
    run(job, {group.index * kVectorCores + member - 1, group.count * kVectorCores});
  } else if constexpr (std::is_same_v<Job, ProductJob>) {
    run_on_cube(job, group);
  }
}

template <class Machine>
class HostDriver final : public Driver {
 public:
  int count_cores(int* cores) override {
    const char* const wanted = std::getenv("BANDLOOM_SIMULATED_CORES");
    *cores = wanted == nullptr ? 24 : static_cast<int>(std::strtol(wanted, nullptr, 10));
    return 0;
  }

  // What was never written reads as NaN.
  int allocate(size_t bytes, void** address) override {
    *address = std::malloc(bytes);
    if (*address == nullptr) return kOutOfMemory;
    std::memset(*address, 0xff, bytes);
    machine_.note("allocate", *address, bytes);
    return 0;
  }
  void free(void* address) override {
    machine_.note("free", address, 0);
    std::free(address);
  }
  int upload(void* to, const void* from, size_t bytes) override {
    machine_.note("upload", to, bytes);
    std::memcpy(to, from, bytes);
    return 0;
  }
  int download(void* to, const void* from, size_t bytes) override {
    machine_.note("download", from, bytes);
    std::memcpy(to, from, bytes);
    return 0;
  }
  int wait(void* /*stream*/) override { return 0; }

  int launch(const ProductJob& job, int cores, void* /*stream*/) override {
    return machine_.run(job, cores);
  }
  int launch(const RowsJob& job, int cores, void* /*stream*/) override {
    return machine_.run(job, cores);
  }
  int launch(const FilterJob& job, int cores, void* /*stream*/) override {
    return machine_.run(job, cores);
  }
  int launch(const ShuffleJob& job, int cores, void* /*stream*/) override {
    return machine_.run(job, cores);
  }

 private:
  Machine machine_;
};

}  // namespace bandloom::ascend
