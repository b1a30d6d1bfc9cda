// For many zeros: only the entries are multiplied. Index tiles are read as they are. Masks are
// decoded a tile at a time, for several panels or for an x that is not finite; else see
// by_lists.cc.
#include <algorithm>
#include <cmath>

#include "core/checks.h"
#include "cpu/parallel.h"
#include "cpu/sparse/index_panels.h"
#include "cpu/sparse/method.h"

namespace bandloom::detail {
namespace {

constexpr int64_t kMaxIndexedChunkBytes = 8 << 20;
// About as many entries are decoded at once as the core can have prefetches in flight for.
constexpr double kSliceEntries = 768;

class ByStoredIndices final : public SpmmMethod {
 public:
  ByStoredIndices(const CpuSpmm& problem, int64_t chunk_columns, bool may_read_x)
      : w_(*problem.w),
        panels_(problem, chunk_columns, std::min(w_.rows, kMaxShelfRows), may_read_x),
        widen_(problem.isa, {w_.dtype, DType::f32}) {
    needs_.chunk_columns = chunk_columns;
    needs_.packed_bytes = panels_.packed_bytes();
    needs_.scratch_bytes =
        panels_.sums_bytes() + (w_.dtype == DType::f32 ? 0 : 4 * w_.largest_tile);
    needs_.row_cost = 4;
  }

  bool pack(const SpmmTask& task) const override {
    panels_.pack(task);
    return true;
  }

  void multiply(const SpmmTask& task) const override {
    auto shelf = std::ranges::lower_bound(w_.shelves, task.rows.begin, {}, &Shelf::row);
    for (; shelf->row < task.rows.end; ++shelf) {
      const Range rows{shelf[0].row, shelf[1].row};
      panels_.clear_sums(task, rows.size());
      for (int64_t tile = shelf[0].tile; tile < shelf[1].tile; ++tile) {
        multiply_tile(task, w_.tiles[tile], w_.tiles[tile + 1]);
      }
      panels_.finish(task, rows);
    }
  }

  std::string explain() const override {
    return concat("indices: multiplies the stored entries by panels of ", panels_.width());
  }

 private:
  void multiply_tile(const SpmmTask& task, const IndexTile& tile, const IndexTile& next) const {
    const std::byte* values = w_.value_at(tile.entry);
    if (w_.dtype != DType::f32) {
      std::byte* const widened = task.scratch + panels_.sums_bytes();
      widen_({values, 0, size_of(w_.dtype)}, {widened, 0, 4}, 1, next.entry - tile.entry);
      values = widened;
    }
    const IndexJob job{&w_.segments[tile.segment], next.segment - tile.segment,
                       &w_.indices[tile.entry], reinterpret_cast<const float*>(values)};
    for (int64_t panel = 0; panel < panels_.count(task); ++panel) {
      panels_.multiply(task, panel, tile.column, job);
    }
  }

  const SparseStorage& w_;
  IndexPanels panels_;
  Converter widen_;
};

// Removes the zeros that 2:4 stores, and returns the count of entries that are left.
int64_t drop_zeros(const IndexLists& lists, int64_t rows) {
  int64_t kept = 0;
  for (int64_t row = 0, entry = 0; row < rows; ++row) {
    const int64_t first = kept;
    for (const int64_t end = entry + lists.segments[row].count; entry < end; ++entry) {
      lists.indices[kept] = lists.indices[entry];
      lists.values[kept] = lists.values[entry];
      kept += lists.values[entry] != 0 ? 1 : 0;
    }
    lists.segments[row].count = kept - first;
  }
  return kept;
}

class ByDecodedIndices final : public SpmmMethod {
 public:
  ByDecodedIndices(const CpuSpmm& problem, int64_t chunk_columns, bool takes_any_x)
      : w_(*problem.w),
        block_rows_(std::min(w_.rows, kMaxShelfRows)),
        panels_(problem, chunk_columns, block_rows_, false),
        decode_(mask_kernels(problem.isa, w_.dtype, false).decode),
        drops_zeros_(takes_any_x && w_.stores_zeros()) {
    const double per_word = 1.0 * w_.offsets.back() / (w_.rows * w_.words_per_row());
    const bool is_even = w_.layout == SparseLayout::two_of_four;
    usual_ =
        std::min<int64_t>(std::lround(per_word + (is_even ? 0 : std::sqrt(per_word))), kWordBits);
    words_ = even_chunk(w_.words_per_row(), IndexPanels::words_in_l1(panels_.width()), 1);
    slice_rows_ = std::clamp<int64_t>(std::lround(kSliceEntries / (per_word * words_)), 4, 32);
    // With one panel, a slice is not needed again.
    const int64_t listed_rows = chunk_columns > panels_.width() ? block_rows_ : slice_rows_;
    capacity_ = round_up(listed_rows * words_ * kWordBits + kDecodeSlack, kCacheLine);
    needs_.chunk_columns = chunk_columns;
    needs_.packed_bytes = panels_.packed_bytes();
    needs_.scratch_bytes = panels_.sums_bytes() + capacity_ * (sizeof(float) + sizeof(uint16_t)) +
                           block_rows_ * (sizeof(int64_t) + sizeof(Segment));
    needs_.row_cost = 2.0 * w_.words_per_row();
    needs_.task_rows = block_rows_;
  }

  bool pack(const SpmmTask& task) const override {
    panels_.pack(task);
    return drops_zeros_ || !w_.stores_zeros() || panels_.are_finite(task);
  }

  void multiply(const SpmmTask& task) const override {
    const int64_t blocks = ceil_div(task.rows.size(), block_rows_);
    for (int64_t block = 0; block < blocks; ++block) {
      const Range share = even_share(task.rows.size(), blocks, block);
      multiply_block(task, {task.rows.begin + share.begin, task.rows.begin + share.end});
    }
  }

  std::string explain() const override {
    return concat("indices: decodes tiles of ", block_rows_, " by ", words_ * kWordBits,
                  " into indices, for panels of ", panels_.width());
  }

 private:
  void multiply_block(const SpmmTask& task, Range rows) const {
    IndexLists lists;
    lists.values = reinterpret_cast<float*>(task.scratch + panels_.sums_bytes());
    lists.indices = reinterpret_cast<uint16_t*>(lists.values + capacity_);
    auto* const entries = reinterpret_cast<int64_t*>(lists.indices + capacity_);
    lists.segments = reinterpret_cast<Segment*>(entries + block_rows_);
    std::copy_n(&w_.offsets[rows.begin], rows.size(), entries);
    panels_.clear_sums(task, rows.size());
    for (int64_t word = 0; word < w_.words_per_row(); word += words_) {
      multiply_tile(
          task,
          {w_.mask_of(rows.begin) + word, w_.words_per_row(),
           std::min(words_, w_.words_per_row() - word), rows.size(), w_.values.data(), entries},
          word * kWordBits, lists);
    }
    panels_.finish(task, rows);
  }

  void multiply_tile(const SpmmTask& task, const MaskTile& tile, int64_t k,
                     const IndexLists& lists) const {
    const int64_t panels = panels_.count(task);
    const int64_t depth = words_ * kWordBits;
    const int64_t ahead_stride = std::min(2 * kCacheLine, 4 * depth * panels_.width() / tile.rows);
    const auto run = [&](int64_t panel, const IndexLists& part, int64_t row, int64_t rows) {
      IndexJob job{part.segments, rows, part.indices, part.values};
      job.ahead =
          panel + 1 < panels ? panels_.x_at(task, panel + 1, k) : panels_.x_at(task, 0, k + depth);
      job.ahead += row * ahead_stride;
      job.ahead_stride = ahead_stride;
      panels_.multiply(task, panel, k, job);
    };
    // Decoding takes turns with the first panel, which gives its prefetches time to arrive.
    IndexLists next = lists;
    for (int64_t row = 0; row < tile.rows; row += slice_rows_) {
      MaskTile slice = tile;
      slice.masks += row * tile.mask_stride;
      slice.entries += row;
      slice.rows = std::min(slice_rows_, tile.rows - row);
      int64_t count = decode_(slice, row, usual_, next);
      if (drops_zeros_) count = drop_zeros(next, slice.rows);
      run(0, next, row, slice.rows);
      if (panels > 1) {
        next = {next.segments + slice.rows, next.indices + count, next.values + count};
      }
    }
    for (int64_t panel = 1; panel < panels; ++panel) run(panel, lists, 0, tile.rows);
  }

  const SparseStorage& w_;
  int64_t block_rows_;
  IndexPanels panels_;
  decltype(MaskKernels::decode) decode_;
  bool drops_zeros_;
  int64_t usual_ = 0;
  int64_t words_ = 0;  ///< of a tile's row
  int64_t slice_rows_ = 0;
  int64_t capacity_ = 0;  ///< of the lists, in entries
};

}  // namespace

std::unique_ptr<SpmmMethod> by_indices(const CpuSpmm& problem, int64_t columns, int64_t widest) {
  const SparseStorage& w = *problem.w;
  const int64_t lanes = problem.lanes();
  const int64_t most = std::min(kMaxIndexChunk, kMaxIndexedChunkBytes / (4 * w.columns + 1));
  const int64_t chunk = even_chunk(columns, std::min(most, widest), lanes);
  if (w.has_masks()) {
    // Several panels share their lists.
    if (chunk <= IndexPanels::most_columns(problem)) return by_lists(problem, columns, widest);
    return std::make_unique<ByDecodedIndices>(problem, chunk, false);
  }
  // A copy of x is aligned and spread over the cache's sets, which pays once it is read often.
  const bool whole_vectors = columns == 1 || columns == 4 || columns % lanes == 0;
  const bool may_read_x = whole_vectors && (columns <= 4 || w.nonzeros < 8 * w.columns);
  return std::make_unique<ByStoredIndices>(problem, chunk, may_read_x);
}

std::unique_ptr<SpmmMethod> by_nonzeros_only(const CpuSpmm& problem, int64_t columns) {
  return std::make_unique<ByDecodedIndices>(problem, columns, true);
}

}  // namespace bandloom::detail
