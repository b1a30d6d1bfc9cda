// How plans divide the memory that a run is given.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <utility>

#include "core/arithmetic.h"
#include "core/checks.h"
#include "core/memory_limit.h"

namespace bandloom::detail {

/// The product of `sizes`. Throws TooLargeError, naming `what`, if the machine lacks that memory.
inline int64_t checked_bytes(std::initializer_list<int64_t> sizes, const char* what) {
  double bytes = 1;
  for (const int64_t size : sizes) bytes *= static_cast<double>(size);
  check_fits_in_memory(bytes, what);
  return static_cast<int64_t>(bytes);
}

/// Gives each part of a workspace its offset, on a cache line of its own.
class Carver {
 public:
  /// Throws TooLargeError once the parts exceed the machine's memory.
  int64_t take(int64_t count, int64_t bytes_each = 1) {
    check_fits_in_memory(
        static_cast<double>(size_) + static_cast<double>(count) * static_cast<double>(bytes_each),
        "the workspace");
    return std::exchange(size_, size_ + round_up(count * bytes_each, kCacheLine));
  }
  int64_t size() const { return size_; }

 private:
  int64_t size_ = 0;
};

/// What to ask of a caller, whose memory may have any alignment.
constexpr size_t with_room_to_align(int64_t bytes) {
  return bytes + kCacheLine - 1;
}

/// The first aligned byte of `workspace`. Throws Error if it has less than `needed` bytes.
inline std::byte* checked_workspace(std::span<std::byte> workspace, size_t needed) {
  if (workspace.size() < needed || workspace.data() == nullptr) {
    fail("the workspace has ", workspace.size(), " bytes, but the plan needs ", needed);
  }
  return workspace.data() + -reinterpret_cast<uintptr_t>(workspace.data()) % kCacheLine;
}

}  // namespace bandloom::detail
