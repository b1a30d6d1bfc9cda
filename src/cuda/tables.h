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
  /// Of the first array. Each starts on a sector of memory.
  static constexpr int64_t kFirstOffset = 32;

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
  /// They leave the host with their first use.
  std::span<const std::byte> bytes() const { return bytes_; }
  size_t size() const { return size_; }

  /// It outlives the queueing of the launches that read them.
  class Use {
   public:
    Use(const Tables& tables, Stream stream);
    ~Use();
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;

    const std::byte* address() const { return tables_.address_; }

   private:
    const Tables& tables_;
    Stream stream_;
  };

 private:
  const Gpu& gpu_;
  size_t size_ = 0;
  mutable std::vector<std::byte> bytes_;
  mutable std::mutex mutex_;
  mutable Kept* kept_ = nullptr;
  mutable const std::byte* address_ = nullptr;
};

/// For a table that is about to be made.
void check_table_size(double bytes);

}  // namespace bandloom::gpu
