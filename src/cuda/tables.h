// The constants that a program's kernels read.
#pragma once

#include <cstddef>
#include <mutex>
#include <span>
#include <vector>

#include "cuda/gpu.h"

namespace bandloom::gpu {

/// They are filled on the host, and go to the GPU with their first use.
class Tables {
 public:
  explicit Tables(const Gpu& gpu) : gpu_(gpu) {}
  ~Tables();
  Tables(const Tables&) = delete;
  Tables& operator=(const Tables&) = delete;

  template <class T>
  Table<T> add(const std::vector<T>& values) {
    return {append(std::as_bytes(std::span(values)))};
  }
  /// Returns their offset. Throws TooLargeError once all exceed 2 GiB.
  uint32_t append(std::span<const std::byte> bytes);
  std::span<const std::byte> bytes() const { return bytes_; }

  /// Calls `launch` with their address on the GPU. It queues work on `stream`.
  template <class Launch>
  void use(Stream stream, const Launch& launch) const {
    if (bytes_.empty()) return launch(nullptr);
    begin_use(stream);
    try {
      launch(address_);
    } catch (const Error&) {
      // Some launches may be queued, and still read them.
      gpu_.device().after_use(kept_, stream);
      throw;
    }
    gpu_.check(gpu_.device().after_use(kept_, stream), "record the use of a plan");
  }

 private:
  void begin_use(Stream stream) const;

  const Gpu& gpu_;
  std::vector<std::byte> bytes_;
  mutable std::mutex mutex_;
  mutable Kept* kept_ = nullptr;
  mutable const std::byte* address_ = nullptr;
};

/// For a table that is about to be made.
void check_table_size(double bytes);

}  // namespace bandloom::gpu
