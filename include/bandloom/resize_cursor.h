#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "bandloom/resize.h"

#pragma GCC visibility push(default)
namespace bandloom {

/// Rows that may lie anywhere: in a tensor, a ring buffer or a decoder's output.
template <class Pointer>
struct BasicRowTable {
  /// `rows[i]` points to the first pixel of row `first + i`.
  std::span<const Pointer> rows;
  int64_t first = 0;
  /// In bytes.
  int64_t pixel_stride = 0;
  int64_t channel_stride = 0;
};
using ConstRowTable = BasicRowTable<const void*>;
using RowTable = BasicRowTable<void*>;

/// Resizes one plane from top to bottom on the calling thread, a few rows at a time, with the bits
/// of `ResizePlan::run`. The plan resizes at most two axes. A cursor allocates nothing, and keeps
/// its state in the workspace, which must outlive it.
class ResizeCursor {
 public:
  /// Computes the output's `columns`, from `first_row` down.
  ResizeCursor(ResizePlan plan, Range columns, int64_t first_row, std::span<std::byte> workspace);

  static size_t workspace_size(const ResizePlan& plan, Range columns);

  /// The input columns that are read. Input rows point to the first of them, and output rows to
  /// the first of `columns`.
  Range input_columns() const;
  int64_t next_row() const { return next_row_; }
  /// The input rows that the next `count` output rows read. Rows that the cursor has already
  /// filtered are left out, so the range may be empty.
  Range rows_needed(int64_t count) const;
  /// Writes the rows of `output`, which starts at `next_row()`.
  void advance(const ConstRowTable& input, const RowTable& output);

 private:
  ResizePlan plan_;
  Range columns_;
  int64_t next_row_;
  int64_t filtered_ = 0;  // the rings hold what is still needed of the band's rows before this
  std::byte* workspace_;
};

}  // namespace bandloom
#pragma GCC visibility pop
