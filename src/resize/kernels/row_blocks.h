#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "resize/kernels/kernels.h"

namespace bandloom::detail {

/// How many rows share each load from a table. With two vectors of window each, four rows fill
/// AVX2's sixteen registers.
inline constexpr int kRowsPerBlock = 4;

/// The pointers of `kRows` rows, copied so that stores cannot alias them. A short block repeats its
/// last row, which is then written several times with the same values.
template <class In, class Out, int kRows>
struct RowBlock {
  std::array<const In*, kRows> src;
  std::array<Out*, kRows> dst;

  RowBlock(const RowJob& job, int64_t first) {
    for (int i = 0; i < kRows; ++i) {
      const int64_t row = std::min(first + i, job.rows - 1);
      src[i] = static_cast<const In*>(job.src[row]);
      dst[i] = static_cast<Out*>(job.dst[row]);
    }
  }
};

/// Runs `block` on the job's rows `kRowsPerBlock` at a time, and `single` on a last odd one.
inline void for_row_blocks(const RowJob& job, void (*block)(const RowJob&, int64_t),
                           void (*single)(const RowJob&, int64_t)) {
  for (int64_t row = 0; row < job.rows; row += kRowsPerBlock) {
    (row + 1 < job.rows ? block : single)(job, row);
  }
}

}  // namespace bandloom::detail
