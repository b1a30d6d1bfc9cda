// For masks with many zeros: only the entries are multiplied, by a tile of x that lies in L1.
#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "core/checks.h"
#include "cpu/parallel.h"
#include "cpu/sparse/index_panels.h"
#include "cpu/sparse/method.h"

namespace bandloom::detail {
namespace {

// While a block of rows is multiplied, the next is prefetched into L2 from end to end.
constexpr int64_t kListBlockBytes = 256 << 10;
constexpr int64_t kLeastListRows = 64;
constexpr int64_t kMostListRows = 256;

class ByLists final : public SpmmMethod {
 public:
  ByLists(const CpuSpmm& problem, int64_t columns)
      : problem_(problem),
        w_(*problem.w),
        convert_(problem.isa, {problem.x_dtype, DType::f32}),
        width_(list_width(problem, columns)),
        words_(list_words(w_, width_)),
        sums_stride_(4 * round_up(width_, problem.lanes())) {
    needs_.chunk_columns = columns;
    needs_.packed_bytes = round_up(4 * width_ * w_.columns, kCacheLine);
    x_leaves_l2_ = needs_.packed_bytes > cpu_info().l2_bytes / 2;
    const int64_t row_bytes = w_.offsets.back() * size_of(w_.dtype) / w_.rows + 1;
    block_rows_ = std::clamp(kListBlockBytes * (x_leaves_l2_ ? 2 : 1) / row_bytes, kLeastListRows,
                             kMostListRows);
    needs_.scratch_bytes = block_rows_ * sums_stride_ + kCacheLine;
    needs_.row_cost = 4.0 * w_.words_per_row();
    needs_.task_rows = 2 * block_rows_;
  }

  bool pack(const SpmmTask& task) const override {
    const int64_t width = list_width(problem_, task.columns);
    const int64_t used = 4 * width * w_.columns;
    const int64_t first_blank = task.columns < width ? 0 : used;
    std::memset(task.packed_x + first_blank, 0, round_up(used, kCacheLine) - first_blank);
    convert_(task.x, {task.packed_x, 4 * width, 4}, w_.columns, task.columns);
    return all_finite(problem_.isa, DType::f32, task.packed_x, round_up(used, kCacheLine));
  }

  void multiply(const SpmmTask& task) const override {
    const int64_t blocks = ceil_div(task.rows.size(), block_rows_);
    for (int64_t block = 0; block < blocks; ++block) {
      const Range share = even_share(task.rows.size(), blocks, block);
      const Range rows{task.rows.begin + share.begin, task.rows.begin + share.end};
      multiply_block(task, rows);
      finish_sums(*task.epilogue, {task.scratch, sums_stride_, 4}, rows, task.columns, task.y);
    }
  }

  std::string explain() const override {
    return concat("indices: lists the entries of tiles of ", block_rows_, " by ",
                  words_ * kWordBits, ", for panels of ", width_);
  }

 private:
  void multiply_block(const SpmmTask& task, Range rows) const {
    const int64_t width = list_width(problem_, task.columns);
    const ListKernel kernel = list_kernel(problem_.isa, w_.dtype, width);
    const int64_t words = w_.words_per_row();
    std::array<int64_t, kMostListRows> entries;
    std::copy_n(&w_.offsets[rows.begin], rows.size(), entries.begin());

    const int64_t tiles = ceil_div(words, words_);
    const int64_t tile_bytes = 4 * width * words_ * kWordBits;
    const int64_t next_end = std::min(rows.end + rows.size(), w_.rows);
    const auto share_of = [&](const void* first, const void* end, int64_t tile) {
      const auto* const start = static_cast<const std::byte*>(first);
      const int64_t bytes =
          leaves_l2_ ? ceil_div(static_cast<const std::byte*>(end) - start, tiles * rows.size())
                     : 0;
      return Ahead{start + tile * rows.size() * bytes, bytes};
    };
    for (int64_t tile = 0; tile < tiles; ++tile) {
      const int64_t word = tile * words_;
      kernel({{w_.mask_of(rows.begin) + word, words, std::min(words_, words - word), rows.size(),
               w_.values.data(), entries.data()},
              task.packed_x + tile * tile_bytes,
              task.scratch,
              sums_stride_,
              tile == 0,
              {share_of(w_.value_at(w_.offsets[rows.end]), w_.value_at(w_.offsets[next_end]), tile),
               share_of(w_.mask_of(rows.end), w_.mask_of(next_end), tile),
               Ahead{task.packed_x + (tile + 1) % tiles * tile_bytes,
                     x_leaves_l2_ ? tile_bytes / rows.size() : 0}}});
    }
  }

  const CpuSpmm& problem_;
  const SparseStorage& w_;
  Converter convert_;
  int64_t width_;
  int64_t words_;  ///< of a tile's row
  int64_t sums_stride_;
  int64_t block_rows_ = 0;
  bool leaves_l2_ = std::cmp_greater(w_.byte_count(), cpu_info().l2_bytes / 2);
  bool x_leaves_l2_ = false;
};

}  // namespace

int64_t list_width(const CpuSpmm& problem, int64_t columns) {
  const bool takes_half = problem.lanes() == kMaxLanes && 2 * columns <= kMaxLanes;
  return takes_half ? kMaxLanes / 2 : round_up(columns, problem.lanes());
}

int64_t list_chunk(const CpuSpmm& problem, int64_t columns) {
  return even_chunk(columns, IndexPanels::most_columns(problem), problem.lanes());
}

int64_t list_words(const SparseStorage& w, int64_t width) {
  // Fewer do not pay for a row's sums, and its loop's end.
  constexpr int64_t kLeastEntries = 48;
  const int64_t in_l1 = kTileOfXBytes / (4 * width * kWordBits);
  const int64_t enough = kLeastEntries * w.rows * w.words_per_row() / w.offsets.back();
  return even_chunk(w.words_per_row(), std::min(std::max(in_l1, enough), kMaxListWords), 1);
}

std::unique_ptr<SpmmMethod> by_lists(const CpuSpmm& problem, int64_t columns, int64_t widest) {
  return std::make_unique<ByLists>(
      problem, list_chunk(problem, even_chunk(columns, widest, problem.lanes())));
}

}  // namespace bandloom::detail
