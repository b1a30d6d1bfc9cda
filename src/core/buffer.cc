#include "bandloom/buffer.h"

#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "core/cgroup.h"
#include "core/checks.h"
#include "core/memory_limit.h"

namespace bandloom {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

double find_memory_limit() {
  struct sysinfo info{};
  sysinfo(&info);
  const double swap = static_cast<double>(info.totalswap) * info.mem_unit;
  const double memory = static_cast<double>(info.totalram) * info.mem_unit;
  const double limit = std::min(memory, detail::cgroup_memory_limit().value_or(memory)) + swap;
  const char* const asked = std::getenv("BANDLOOM_MAX_MIB");
  if (asked == nullptr || *asked == '\0') return limit;
  char* end = nullptr;
  const int64_t mebibytes = std::strtoll(asked, &end, 10);
  if (*end != '\0' || mebibytes < 1) {
    detail::fail("BANDLOOM_MAX_MIB is '", asked, "'; it must be a whole number above 0");
  }
  return std::min(limit, 0x1p20 * static_cast<double>(mebibytes));
}

}  // namespace

Buffer::Buffer(size_t size) : size_(size) {
  check_fits_in_memory(static_cast<double>(size), "a buffer");
  void* data = nullptr;
  if (posix_memalign(&data, kAlignment, std::max<size_t>(size, 1)) != 0) {
    detail::fail<TooLargeError>("a buffer of ", size, " bytes is too large to allocate");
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

double memory_limit() {
  static const double limit = find_memory_limit();
  return limit;
}

void check_fits_in_memory(double bytes, const char* what) {
  const double memory = memory_limit();
  if (!(bytes <= memory)) {
    detail::fail<TooLargeError>(what, " is too large to allocate: it needs ", bytes,
                                " bytes, and this process may have ", static_cast<int64_t>(memory));
  }
}

}  // namespace bandloom
