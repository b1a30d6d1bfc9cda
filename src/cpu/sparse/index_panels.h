// A chunk of x and its sums, as the index kernels take them.
#pragma once

#include <cstdint>

#include "cpu/sparse/method.h"

namespace bandloom::detail {

/// The sums of a block of rows by these many columns stay in L2.
inline constexpr int64_t kMaxIndexChunk = 128;

/// The chunk is cut into panels of one width. A panel of x is K gapless rows of f32, and each panel
/// has its own block of sums.
class IndexPanels {
 public:
  /// For chunks of up to `columns`, and up to `rows` of sums. With `may_read_x`, an x that has this
  /// form already, but for its stride, is not copied.
  IndexPanels(const CpuSpmm& problem, int64_t columns, int64_t rows, bool may_read_x);

  /// A panel's widest.
  static int64_t most_columns(const CpuSpmm& problem);
  /// The words of a mask whose rows of a panel of `width` fit L1.
  static int64_t words_in_l1(int64_t width);

  int64_t width() const { return width_; }
  int64_t count(const SpmmTask& task) const { return ceil_div(task.columns, width_); }
  int64_t packed_bytes() const { return reads_x_ ? 0 : panels_ * panel_bytes_; }
  /// They lie at the start of a task's scratch.
  int64_t sums_bytes() const { return panels_ * block_bytes_; }

  void pack(const SpmmTask& task) const;
  /// Of panels that were packed.
  bool are_finite(const SpmmTask& task) const;
  void clear_sums(const SpmmTask& task, int64_t rows) const;
  /// Runs the lists in `job`, whose indices count from row `k` of x.
  void multiply(const SpmmTask& task, int64_t panel, int64_t k, IndexJob job) const;
  void finish(const SpmmTask& task, Range rows) const;
  /// Row `k` of a panel.
  const std::byte* x_at(const SpmmTask& task, int64_t panel, int64_t k) const;

 private:
  int64_t columns_of(const SpmmTask& task, int64_t panel) const;

  const CpuSpmm& problem_;
  const IndexKernels& kernels_;
  Converter convert_;
  int64_t width_;
  int64_t panels_;
  bool reads_x_;
  int64_t x_stride_;
  int64_t sums_stride_;
  int64_t panel_bytes_;
  int64_t block_bytes_;
};

}  // namespace bandloom::detail
