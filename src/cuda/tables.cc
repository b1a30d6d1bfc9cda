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
  const int64_t offset = round_up(std::max<int64_t>(std::ssize(bytes_), 1), kFirstOffset);
  check_table_size(static_cast<double>(offset + std::ssize(bytes)));
  bytes_.resize(offset);
  bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
  size_ = bytes_.size();
  return offset;
}

Tables::Use::Use(const Tables& tables, Stream stream) : tables_(tables), stream_(stream) {
  if (tables.size_ == 0) return;
  const Gpu& gpu = tables.gpu_;
  const std::scoped_lock lock(tables.mutex_);
  if (tables.kept_ == nullptr) {
    gpu.check(
        gpu.device().keep(tables.bytes_.data(), tables.size_, &tables.kept_, &tables.address_),
        concat("keep ", tables.size_, " bytes of constants"));
    tables.bytes_ = std::vector<std::byte>();
  }
  gpu.check(gpu.device().before_use(tables.kept_, stream), "wait for a plan's constants");
}

// It can fail only on a stream or a device that is broken, which the next call reports.
Tables::Use::~Use() {
  if (tables_.size_ != 0) tables_.gpu_.device().after_use(tables_.kept_, stream_);
}

}  // namespace bandloom::gpu
