#pragma once

#include <hwy/cache_control.h>

#include <cstddef>
#include <cstdint>

#include "core/arithmetic.h"

namespace bandloom::detail {

/// Rows of a tensor that will soon be needed, as runs of gapless bytes. A method fetches them a
/// few lines at a time between its kernels, so that memory is busy while it computes.
class RowsAhead {
 public:
  RowsAhead() = default;
  RowsAhead(const std::byte* first, int64_t rows, int64_t row_stride, int64_t runs,
            int64_t run_stride, int64_t run_bytes)
      : first_(first),
        rows_(rows),
        row_stride_(row_stride),
        runs_(runs),
        run_stride_(run_stride),
        run_bytes_(run_bytes) {}

  /// Of rows that lie anywhere, from `offset` on.
  RowsAhead(const std::byte* const* table, int64_t rows, int64_t offset, int64_t bytes)
      : first_(table[0] + offset), table_(table), rows_(rows), runs_(1), run_bytes_(bytes) {}

  int64_t lines() const { return rows_ * runs_ * ceil_div(run_bytes_, kCacheLine); }
  /// The bytes of the first row, if they are one run; else 0.
  int64_t gapless_bytes() const { return rows_ > 0 && runs_ == 1 ? run_bytes_ : 0; }
  const std::byte* first() const { return first_; }

  void fetch(int64_t lines) {
    for (; lines > 0 && rows_ > 0; --lines) {
      hwy::Prefetch(first_ + run_ * run_stride_ + at_);
      at_ += kCacheLine;
      if (at_ < run_bytes_) continue;
      at_ = 0;
      if (++run_ < runs_) continue;
      run_ = 0;
      if (--rows_ == 0) return;
      first_ += table_ == nullptr ? row_stride_ : table_[1] - table_[0];
      if (table_ != nullptr) ++table_;
    }
  }

 private:
  const std::byte* first_ = nullptr;
  const std::byte* const* table_ = nullptr;
  int64_t rows_ = 0;
  int64_t row_stride_ = 0;
  int64_t runs_ = 0;
  int64_t run_stride_ = 0;
  int64_t run_bytes_ = 0;
  int64_t run_ = 0;
  int64_t at_ = 0;
};

}  // namespace bandloom::detail
