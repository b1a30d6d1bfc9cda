#include "cuda/tables.h"

#include "core/memory_limit.h"

namespace bandloom::gpu {

void check_table_size(double bytes) {
  if (bytes >= 0x1p31) {
    fail<TooLargeError>("a plan's tables need ", bytes, " bytes; on a GPU the limit is 2 GiB");
  }
  check_fits_in_memory(bytes, "a plan's table");
}

Tables::~Tables() {
  if (kept_ != nullptr) gpu_.device().drop(kept_);
}

uint32_t Tables::append(std::span<const std::byte> bytes) {
  constexpr int64_t kSector = 32;
  const int64_t offset = round_up(std::max<int64_t>(std::ssize(bytes_), 1), kSector);
  check_table_size(static_cast<double>(offset + std::ssize(bytes)));
  bytes_.resize(offset);
  bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
  return offset;
}

void Tables::begin_use(Stream stream) const {
  const std::scoped_lock lock(mutex_);
  if (kept_ == nullptr) {
    gpu_.check(gpu_.device().keep(bytes_.data(), bytes_.size(), &kept_, &address_),
               "upload a plan's tables");
  }
  gpu_.check(gpu_.device().before_use(kept_, stream), "wait for a plan's tables");
}

}  // namespace bandloom::gpu
