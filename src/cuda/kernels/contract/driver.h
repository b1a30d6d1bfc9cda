// All that the library of kernels exports. It is loaded on first use, and another compiler may have
// built it, so no exception or container crosses this interface.
#pragma once

#include <variant>

#include "pointwise_job.h"
#include "probe_job.h"
#include "resize_jobs.h"
#include "shuffle_job.h"
#include "window_jobs.h"

namespace bandloom::gpu {

/// Each kind of job has one family of kernels.
using AnyJob =
    std::variant<const ProbeJob*, const StripJob*, const BlockJob*, const BatchJob*,
                 const GatherJob*, const LongTapsJob*, const PickJob*, const PixelJob*,
                 const ShuffleJob*, const MatmulJob*, const FloatMatmulJob*, const FinishJob*,
                 const SparseJob*, const TwoOfFourJob*, const SparseRowsJob*, const ConvJob*,
                 const PackJob*, const VectorConvJob*, const PointwiseJob*, const PoolJob*>;

/// A `cudaError_t`.
using Status = int;
inline constexpr Status kSuccess = 0;
inline constexpr Status kOutOfMemory = 2;

/// A `cudaStream_t`.
using Stream = void*;

struct DeviceFacts {
  char name[256] = {};
  int major = 0;
  int minor = 0;
  int multiprocessors = 1;
  int shared_bytes = 0;  ///< the most that a block may have
  double memory_bytes = 0;
  double bytes_per_cycle = 1;  ///< of its memory, in a cycle of its multiprocessors
};

/// Constant bytes on a device, which any stream may read.
struct Kept;
/// A point in a stream's work.
struct Mark;

/// None of these waits for a caller's stream, except `wait` and `copy`. They work from any thread,
/// whatever its current device, and while a graph is captured.
class Device {
 public:
  virtual const DeviceFacts& facts() const = 0;
  /// There are two, numbered 0 and 1. They never wait for another.
  virtual Stream own_stream(int number) const = 0;

  /// The device that holds this memory: this one if all can read it, and -1 if none can.
  virtual Status owner_of(const void* address, int* index) = 0;

  virtual Status launch(const AnyJob& job, const Grid& grid, Stream stream) = 0;

  /// The host's bytes may go as soon as it returns.
  virtual Status keep(const void* bytes, size_t size, Kept** kept, const std::byte** address) = 0;
  /// These two surround the launches that read it.
  virtual Status before_use(Kept* kept, Stream stream) = 0;
  virtual Status after_use(Kept* kept, Stream stream) = 0;
  /// Frees it once those have run. What a graph has captured stays for good.
  virtual void drop(Kept* kept) = 0;

  /// In the order of `stream`.
  virtual Status allocate(size_t size, Stream stream, void** address) = 0;
  virtual void free(void* address, Stream stream) = 0;
  /// Between the host and the device, either way.
  virtual Status copy(void* to, const void* from, size_t size, Stream stream) = 0;
  virtual Status wait(Stream stream) = 0;

  virtual Status mark(Stream stream, Mark** mark) = 0;
  virtual bool has_passed(Mark* mark) = 0;
  /// Later work on `stream` comes after the mark.
  virtual Status follow(Mark* mark, Stream stream) = 0;
  virtual void forget(Mark* mark) = 0;

 protected:
  ~Device() = default;
};

class Driver {
 public:
  virtual const char* describe(Status status) const = 0;
  virtual Status count_devices(int* count) = 0;
  /// The device lives as long as the process. One thread at a time may call this.
  virtual Status open(int index, Device** device) = 0;

 protected:
  ~Driver() = default;
};

}  // namespace bandloom::gpu

/// Null unless `contract` is the hash of this folder that the library was built with.
extern "C" [[gnu::visibility("default")]] bandloom::gpu::Driver* bandloom_cuda_driver(
    const char* contract);
