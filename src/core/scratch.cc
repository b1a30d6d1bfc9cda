#include "core/scratch.h"

#include <utility>

namespace bandloom::detail {
namespace {

constexpr size_t kMaxKeptBytes = size_t{64} << 20;

// Moved out while in use, so a nested call on the same thread gets a buffer of its own.
thread_local Buffer kept;

}  // namespace

Scratch::Scratch(size_t size) : buffer_(std::move(kept)) {
  if (buffer_.size() < size) buffer_ = Buffer(size);
}

Scratch::~Scratch() {
  if (buffer_.size() <= kMaxKeptBytes) kept = std::move(buffer_);
}

}  // namespace bandloom::detail
