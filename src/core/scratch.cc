#include "core/scratch.h"

#include <utility>

#include "core/per_thread.h"

namespace bandloom::detail {
namespace {

constexpr size_t kMaxKeptBytes = size_t{64} << 20;

}  // namespace

Scratch::Scratch(size_t size) {
  // Moved out while in use, so a nested call on the same thread gets a buffer of its own.
  if (Buffer* const kept = per_thread<Buffer, Scratch>()) buffer_ = std::move(*kept);
  if (buffer_.size() < size) buffer_ = Buffer(size);
}

Scratch::~Scratch() {
  Buffer* const kept = per_thread<Buffer, Scratch>();
  if (kept != nullptr && buffer_.size() <= kMaxKeptBytes) *kept = std::move(buffer_);
}

}  // namespace bandloom::detail
