// Prefetching of the input that a kernel will read next.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "core/arithmetic.h"
#include "cpu/resize/kernels/row_blocks.h"

namespace bandloom::detail {

/// In bytes. A store waits for its line, which the hardware asks for too late.
inline constexpr uintptr_t kStoresAhead = 2048;

/// The same for two rows that are written side by side: past both, if they are short.
[[gnu::always_inline]] inline uintptr_t stores_ahead(const void* row, const void* next) {
  const uintptr_t stride = reinterpret_cast<uintptr_t>(next) - reinterpret_cast<uintptr_t>(row);
  return stride == 0 || stride > 4 * kStoresAhead ? kStoresAhead
                                                  : (stride < kStoresAhead / 4 ? 8 : 2) * stride;
}

/// The address is a guess, and need not be a valid pointer.
[[gnu::always_inline]] inline void fetch_into_l2(uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
}

/// The rows that the next output of a blend reads and this one does not.
class FreshRows {
 public:
  FreshRows() = default;
  FreshRows(const RowJob& job, int64_t row) {
    if (row + 1 >= job.ahead.rows) return;
    const Taps* const taps = job.y->taps + job.first_row + row;
    const int64_t first = std::max(taps[0].first + taps[0].count, taps[1].first);
    rows_ = job.src + (first - job.first_position);
    count_ = taps[1].first + taps[1].count - first;
  }

  template <size_t kBytes>
  [[gnu::always_inline]] void fetch(int64_t offset) const {
    for (int64_t i = 0; i < count_; ++i) {
#pragma GCC unroll 8
      for (size_t line = 0; line < kBytes; line += kCacheLine) {
        __builtin_prefetch(static_cast<const std::byte*>(rows_[i]) + offset + line);
      }
    }
  }

 private:
  const void* const* rows_ = nullptr;
  int64_t count_ = 0;
};

/// Row `row`'s share of the upcoming input, into L2. Memory is fastest when such reads are mixed
/// with streamed stores.
[[gnu::always_inline]] inline void fetch_upcoming(const RowJob& job, int64_t row) {
  const uintptr_t first = job.ahead.input + row * job.ahead.input_bytes;
  for (int64_t line = 0; line < job.ahead.input_bytes; line += kCacheLine) {
    fetch_into_l2(first + line);
  }
}

/// Asks for a run of bytes a little at a time, so that they arrive while the kernel computes.
class Lookahead {
 public:
  Lookahead() = default;
  Lookahead(uintptr_t address, int64_t step) : address_(address), step_(step) {}

  /// `kMostBytes` bounds the step.
  template <size_t kMostBytes>
  [[gnu::always_inline]] void fetch() {
#pragma GCC unroll 8
    for (size_t line = 0; line < kMostBytes; line += kCacheLine) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is a guess, and no valid pointer.
      __builtin_prefetch(reinterpret_cast<const void*>(address_ + line));
    }
    address_ += step_;
  }

 private:
  uintptr_t address_ = 0;
  int64_t step_ = 0;
};

/// Cuts `groups` into parts, in which a fetch per group brings in the next block of rows: the
/// hardware does not foresee several short rows that are read side by side.
class LookaheadParts {
 public:
  template <class In, class Out>
  LookaheadParts(const RowJob& job, const RowBlock<In, Out, kRowsPerBlock>& rows, Range groups)
      : groups_(groups) {
    if (groups.size() == 0) return;
    const auto address = [&](int64_t row) { return reinterpret_cast<uintptr_t>(rows.src[row]); };
    const uintptr_t distance = 2 * (address(2) - address(0));
    for (int row = 0; row < kRowsPerBlock; ++row) next_[row] = address(row) + distance;
    const auto bytes =
        static_cast<uint32_t>(kRowsPerBlock * job.in.size() * job.channels * sizeof(In));
    step_ = bytes / static_cast<uint32_t>(groups.size());
    // Rows without gaps are one run.
    count_ = distance == bytes ? 1 : kRowsPerBlock;
    size_ = count_ == 1 ? groups.size() : ceil_div(groups.size(), kRowsPerBlock);
  }

  int count() const { return count_; }
  Range groups(int part) const {
    const auto start = [&](int i) { return std::min(groups_.begin + i * size_, groups_.end); };
    return {start(part), start(part + 1)};
  }
  Lookahead lookahead(int part) const { return {next_[part], step_}; }

 private:
  Range groups_;
  int count_ = 0;
  int64_t size_ = 0;
  int64_t step_ = 0;
  std::array<uintptr_t, kRowsPerBlock> next_{};
};

}  // namespace bandloom::detail
