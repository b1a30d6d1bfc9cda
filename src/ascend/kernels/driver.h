// All that the planners need of a library of kernels, be it for a device or for the simulator.
#pragma once

#include <cstddef>

#include "jobs.h"

namespace bandloom::ascend {

/// Raise it with any change to this file or to jobs.h.
constexpr int kContract = 1;

/// ACL_ERROR_RT_MEMORY_ALLOCATION
constexpr int kOutOfMemory = 207001;

/// A status is an `aclError`, of which 0 is success. `cores` counts Cube cores.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual int count_cores(int* cores) = 0;
  virtual int allocate(size_t bytes, void** address) = 0;
  virtual void free(void* address) = 0;
  /// These two wait until the bytes have arrived.
  virtual int upload(void* to, const void* from, size_t bytes) = 0;
  virtual int download(void* to, const void* from, size_t bytes) = 0;
  virtual int wait(void* stream) = 0;

  virtual int launch(const ProductJob& job, int cores, void* stream) = 0;
  virtual int launch(const RowsJob& job, int cores, void* stream) = 0;
  virtual int launch(const FilterJob& job, int cores, void* stream) = 0;
  virtual int launch(const ShuffleJob& job, int cores, void* stream) = 0;
};

}  // namespace bandloom::ascend

/// Null if the library follows another contract.
extern "C" [[gnu::visibility("default")]] bandloom::ascend::Driver* bandloom_ascend_driver(
    int contract);
