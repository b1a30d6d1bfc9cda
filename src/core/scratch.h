#pragma once

#include <cstddef>
#include <span>

#include "bandloom/buffer.h"

namespace bandloom::detail {

/// A workspace for the one-line functions. Each thread keeps its last one, up to a bound, so that
/// repeated calls do not allocate.
class Scratch {
 public:
  explicit Scratch(size_t size);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  std::span<std::byte> span() const { return buffer_.span(); }

 private:
  Buffer buffer_;
};

}  // namespace bandloom::detail
