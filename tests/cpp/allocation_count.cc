#include <atomic>
#include <cstdlib>
#include <new>

#include "support.h"

namespace {

std::atomic<int64_t> allocations{0};

}  // namespace

[[gnu::noinline]] void* operator new(size_t size) {
  ++allocations;
  if (void* const data = std::malloc(size == 0 ? 1 : size)) return data;
  throw std::bad_alloc();
}
[[gnu::noinline]] void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(size == 0 ? 1 : size);
}
[[gnu::noinline]] void operator delete(void* data) noexcept {
  std::free(data);
}
[[gnu::noinline]] void operator delete(void* data, size_t /*size*/) noexcept {
  std::free(data);
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names.
extern "C" int __real_posix_memalign(void** data, size_t alignment, size_t size);
extern "C" int __wrap_posix_memalign(void** data, size_t alignment, size_t size) {
  ++allocations;
  return __real_posix_memalign(data, alignment, size);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

int64_t bandloom::test::allocation_count() {
  return allocations;
}
