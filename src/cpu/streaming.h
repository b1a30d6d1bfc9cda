#pragma once

#include <algorithm>
#include <cstdint>

#include "bandloom/cpu.h"

namespace bandloom::detail {

/// Whether an output should be stored past the cache: only if it would be evicted before anyone
/// reads it.
inline bool should_stream(int64_t input_bytes, int64_t output_bytes) {
  // A server's last-level cache is shared with many other cores.
  constexpr int64_t kMostCache = 64 << 20;
  const int64_t cache = std::min(cpu_info().l3_bytes, kMostCache);
  return input_bytes > cache * 3 / 4 - output_bytes && output_bytes > cache / 4;
}

}  // namespace bandloom::detail
