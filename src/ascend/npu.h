// A library of kernels with its device, and memory there.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "ascend/kernels/driver.h"

namespace bandloom::ascend {

class Npu {
 public:
  /// Throws DeviceError if the library or the device is missing.
  explicit Npu(const std::string& library);
  /// The library that BANDLOOM_ASCEND_LIBRARY names, or else the one that the system's loader
  /// finds.
  static std::string standard_library();

  Driver& driver() const { return *driver_; }
  int cores() const { return cores_; }

  using Memory = std::shared_ptr<std::byte>;
  /// Null for no bytes.
  Memory allocate(size_t bytes) const;
  Memory upload(const void* from, size_t bytes) const;

 private:
  Driver* driver_;
  int cores_ = 0;
};

/// Throws for any status but success.
void check_status(int status, std::string_view what);

}  // namespace bandloom::ascend
