// For many columns and few zeros: w is the dense micro-kernel's A, a tile at a time, and x its B.
#include <algorithm>
#include <array>
#include <cstring>

#include "core/checks.h"
#include "cpu/matmul/pack.h"
#include "cpu/sparse/method.h"

namespace bandloom::detail {
namespace {

// An expanded tile is these rows by these steps of 4 bytes, and stays in L1.
constexpr int64_t kGroupRows = 24;
constexpr int64_t kBlockSteps = 256;
constexpr int64_t kTileStride = 4 * kBlockSteps + kCacheLine;
// Rows whose sums are stored together, so that a transposed y gets whole cache lines.
constexpr int64_t kStoredRows = 4 * kGroupRows;
constexpr int64_t kMaxChunkColumns = 512;
constexpr int64_t kMaxChunkBytes = 8 << 20;

class ByDenseTiles final : public SpmmMethod {
 public:
  ByDenseTiles(const CpuSpmm& problem, int64_t columns, int64_t widest)
      : problem_(problem),
        dot_(problem.multiplies_pairs() ? Dot::bf16_pairs : Dot::f32),
        kernels_(tile_kernels(problem.isa, dot_)),
        expand_(mask_kernels(problem.isa, problem.w->dtype, problem.multiplies_pairs()).expand),
        packer_(problem.isa, problem.x_dtype, dot_),
        steps_(ceil_div(problem.w->columns, format_of(dot_).depth)) {
    const int64_t most = std::min(kMaxChunkColumns, kMaxChunkBytes / (4 * steps_));
    needs_.chunk_columns = even_chunk(columns, std::min(most, widest), kernels_.width());
    sums_stride_ = round_up_to_odd_lines(4 * needs_.chunk_columns);
    needs_.packed_bytes = round_up(packed_bytes(needs_.chunk_columns), kCacheLine);
    needs_.scratch_bytes = kGroupRows * kTileStride + kStoredRows * sums_stride_;
    needs_.row_cost = static_cast<double>(problem.w->columns * needs_.chunk_columns);
    needs_.task_rows = kStoredRows;
  }

  // For each block of steps, its panels one after the other. The last is only as wide as it must
  // be.
  bool pack(const SpmmTask& task) const override {
    const int64_t unit = format_of(dot_).depth;
    const int64_t bytes = packed_bytes(task.columns);
    std::byte* block = task.packed_x;
    for (int64_t step = 0; step < steps_; step += kBlockSteps) {
      const int64_t steps = std::min(kBlockSteps, steps_ - step);
      const int64_t depth = std::min(steps * unit, problem_.w->columns - step * unit);
      const ConstMatrix x = task.x.from(step * unit, 0);
      const int64_t whole = task.columns / kernels_.width() * kernels_.width();
      packer_.pack(x, depth, whole, block, 4 * steps * kernels_.width());
      if (whole < task.columns) {
        packer_.narrowed(round_up(task.columns - whole, kernels_.lanes))
            .pack(x.from(0, whole), depth, task.columns - whole, block + 4 * steps * whole, 0);
      }
      block += bytes / steps_ * steps;
    }
    std::memset(block, 0, round_up(bytes, kCacheLine) - bytes);
    return all_finite(problem_.isa, format_of(dot_).b, task.packed_x, round_up(bytes, kCacheLine));
  }

  void multiply(const SpmmTask& task) const override {
    const Matrix sums{task.scratch + kGroupRows * kTileStride, sums_stride_, sizeof(float)};
    for (int64_t first = task.rows.begin; first < task.rows.end; first += kStoredRows) {
      const int64_t end = std::min(first + kStoredRows, task.rows.end);
      for (int64_t row = first; row < end; row += kGroupRows) {
        multiply_group(task, {row, std::min(row + kGroupRows, end)}, sums.from(row - first, 0));
      }
      finish_sums(*task.epilogue, sums, {first, end}, task.columns, task.y);
    }
  }

  std::string explain() const override {
    return concat("dense_tiles: expands tiles of ", kGroupRows, " by ",
                  kBlockSteps * format_of(dot_).depth, " for the dense kernel of ",
                  format_of(dot_).name);
  }

 private:
  int64_t packed_bytes(int64_t columns) const {
    return 4 * steps_ * round_up(columns, kernels_.lanes);
  }

  void multiply_group(const SpmmTask& task, Range rows, Matrix sums) const {
    const SparseStorage& w = *problem_.w;
    const int64_t unit = format_of(dot_).depth;
    const Matrix a{task.scratch, kTileStride, 4 / unit};
    std::array<int64_t, kGroupRows> entries;
    std::copy_n(&w.offsets[rows.begin], rows.size(), entries.begin());

    TileJob job;
    job.a = &a.data;
    job.a_stride = kTileStride;
    job.b = task.packed_x;
    job.out_stride = job.partial_stride = sums_stride_;
    // While it multiplies this group, the kernel fetches the values of the next.
    job.ahead = w.value_at(w.offsets[rows.end]);
    const int64_t calls = ceil_div(task.columns, kernels_.width()) *
                          ceil_div(rows.size(), kernels_.most_rows(task.columns));
    job.ahead_stride = ceil_div(
        w.value_at(w.offsets[std::min(rows.end + kGroupRows, w.rows)]) - job.ahead, calls * steps_);
    for (int64_t step = 0; step < steps_; step += kBlockSteps) {
      job.steps = std::min(kBlockSteps, steps_ - step);
      expand_({w.mask_of(rows.begin) + step * unit / kWordBits, w.words_per_row(),
               ceil_div(job.steps * unit, kWordBits), rows.size(), w.values.data(), entries.data()},
              a);
      for (int64_t column = 0; column < task.columns; column += kernels_.width()) {
        const int64_t columns = std::min(kernels_.width(), task.columns - column);
        job.a_offset = 0;
        job.b_stride = 4 * round_up(columns, kernels_.lanes);
        job.out = sums.from(0, column).data;
        job.partial = step == 0 ? nullptr : job.out;
        multiply_down(kernels_, job, rows.size(), columns);
        job.b += job.steps * job.b_stride;
      }
    }
  }

  const CpuSpmm& problem_;
  Dot dot_;
  const TileKernels& kernels_;
  decltype(MaskKernels::expand) expand_;
  PanelPacker packer_;
  int64_t steps_;
  int64_t sums_stride_ = 0;
};

}  // namespace

std::unique_ptr<SpmmMethod> by_dense_tiles(const CpuSpmm& problem, int64_t columns,
                                           int64_t widest) {
  return std::make_unique<ByDenseTiles>(problem, columns, widest);
}

}  // namespace bandloom::detail
