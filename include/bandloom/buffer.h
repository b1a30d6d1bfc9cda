#pragma once

#include <cstddef>
#include <memory>
#include <span>

#pragma GCC visibility push(default)
namespace bandloom {

/// Uninitialised memory, aligned to a cache line. A large buffer asks for huge pages.
class Buffer {
 public:
  static constexpr size_t kAlignment = 64;

  Buffer() = default;
  /// Throws TooLargeError if the machine cannot hold `size` bytes.
  explicit Buffer(size_t size);

  std::byte* data() const { return data_.get(); }
  size_t size() const { return data_ ? size_ : 0; }
  std::span<std::byte> span() const { return {data(), size()}; }

 private:
  struct Free {
    void operator()(std::byte* data) const;
  };
  std::unique_ptr<std::byte, Free> data_;
  size_t size_ = 0;
};

/// Asks for huge pages behind memory from another allocator. Call it before the first write,
/// which it makes several times faster. Does nothing to small ranges.
void advise_huge_pages(void* data, size_t size);

}  // namespace bandloom
#pragma GCC visibility pop
