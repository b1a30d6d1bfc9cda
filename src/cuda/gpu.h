// A library of kernels, and the GPUs that it has opened.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "cuda/kernels/contract/driver.h"
#include "cuda/names.h"

namespace bandloom::gpu {

inline constexpr size_t kFamilyCount = std::variant_size_v<AnyJob>;
inline constexpr std::array<std::string_view, kFamilyCount> kFamilyNames{
    "PTX wrappers", "strips", "band blocks", "batch",       "gather",         "long taps",
    "pick",         "pixels", "shuffle",     "matmul",      "float matmul",   "split sums",
    "sparse tiles", "2:4",    "sparse rows", "convolution", "weight packing", "vector convolution",
    "pointwise",    "pool"};

template <class Job>
inline constexpr size_t kFamilyOf = AnyJob(static_cast<const Job*>(nullptr)).index();

/// What the self-test found wrong with each family; empty where it passed.
using Faults = std::array<std::string, kFamilyCount>;

/// It lives as long as the process.
class Gpu {
 public:
  /// Runs the self-test.
  Gpu(Driver& driver, int index);

  int index() const { return index_; }
  Device& device() const { return *device_; }
  const DeviceFacts& facts() const { return device_->facts(); }
  const Faults& faults() const { return faults_; }

  /// Throws DeviceError or TooLargeError, with `what` could not be done.
  void check(Status status, std::string_view what) const;
  /// Throws Error unless its kernels can reach `address`.
  void check_holds(const void* address, std::string_view name) const;
  /// Throws TooLargeError if its whole memory is less.
  void check_fits(double bytes, std::string_view what) const;
  /// Throws DeviceError for a family that failed the self-test.
  void launch(const AnyJob& job, const Grid& grid, Stream stream) const;

 private:
  Driver& driver_;
  int index_;
  Device* device_ = nullptr;
  Faults faults_;
};

class Library {
 public:
  /// Loads it once. Throws DeviceError if that fails, or if it is of another release.
  static Library& at(const std::string& path);
  /// The one that BANDLOOM_CUDA_LIBRARY names, or else the one at `usual_path`.
  static Library& standard();
  /// It may be changed before the first call of `standard`.
  static std::string& usual_path();

  /// Throws DeviceError if there is no driver.
  int device_count() const;
  const Gpu& gpu(int index);

 private:
  explicit Library(Driver& driver) : driver_(driver) {}

  Driver& driver_;
  std::mutex mutex_;
  std::map<int, std::unique_ptr<const Gpu>> gpus_;
};

}  // namespace bandloom::gpu
