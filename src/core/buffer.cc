#include "bandloom/buffer.h"

#include <sys/mman.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/sysinfo.h>
#endif

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "core/checks.h"

namespace bandloom {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

double machine_memory() {
#ifdef __linux__
  struct sysinfo info{};
  if (sysinfo(&info) == 0) {
    return (static_cast<double>(info.totalram) + static_cast<double>(info.totalswap)) *
           info.mem_unit;
  }
#endif
  return static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
}

}  // namespace

Buffer::Buffer(size_t size) : size_(size) {
  check_fits_in_memory(static_cast<double>(size), "a buffer");
  void* data = nullptr;
  if (posix_memalign(&data, kAlignment, std::max<size_t>(size, 1)) != 0) {
    detail::fail<MemoryError>("a buffer of ", size, " bytes is too large to allocate");
  }
  data_.reset(static_cast<std::byte*>(data));
  advise_huge_pages(data, size);
}

void Buffer::Free::operator()(std::byte* data) const {
  std::free(data);
}

void advise_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] size_t size) {
#ifdef MADV_HUGEPAGE
  // Twice the page size is the least that surely holds one aligned page.
  if (size < 2 * kHugePage) return;
  const size_t head = -reinterpret_cast<uintptr_t>(data) % kHugePage;
  madvise(static_cast<std::byte*>(data) + head, (size - head) / kHugePage * kHugePage,
          MADV_HUGEPAGE);
#endif
}

void check_fits_in_memory(double bytes, const char* what) {
  static const double memory = machine_memory();
  if (bytes > memory) {
    detail::fail<MemoryError>(what, " is too large to allocate: it needs ", bytes,
                              " bytes, and this machine has ", static_cast<int64_t>(memory));
  }
}

}  // namespace bandloom
