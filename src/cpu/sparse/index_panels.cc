#include "cpu/sparse/index_panels.h"

#include <algorithm>
#include <cstring>

namespace bandloom::detail {
namespace {

constexpr int64_t kFloat = sizeof(float);
constexpr int64_t kQuad = 4;

int64_t panel_width(const CpuSpmm& problem, int64_t columns) {
  if (columns <= kQuad) return columns == 1 ? 1 : kQuad;
  const int64_t lanes = problem.lanes();
  return round_up(even_chunk(columns, IndexPanels::most_columns(problem), lanes), lanes);
}

}  // namespace

int64_t IndexPanels::most_columns(const CpuSpmm& problem) {
  return std::min(kMaxPanelColumns, kMaxIndexVectors * problem.lanes());
}

int64_t IndexPanels::words_in_l1(int64_t width) {
  return std::clamp<int64_t>(cpu_info().l1_bytes / (kFloat * kWordBits * width), 1, 16);
}

IndexPanels::IndexPanels(const CpuSpmm& problem, int64_t columns, int64_t rows, bool may_read_x)
    : problem_(problem),
      kernels_(index_kernels(problem.isa)),
      convert_(problem.isa, {problem.x_dtype, DType::f32}),
      width_(panel_width(problem, columns)),
      panels_(ceil_div(columns, width_)),
      reads_x_(may_read_x && problem.x_dtype == DType::f32 &&
               (columns == 1 ? problem.x.row_stride : problem.x.column_stride) == kFloat),
      x_stride_(reads_x_ ? problem.x.row_stride : width_ * kFloat),
      sums_stride_(width_ == 1 ? kFloat : round_up(width_, kernels_.lanes) * kFloat),
      panel_bytes_(round_up(problem.w->columns * width_ * kFloat, kCacheLine)),
      block_bytes_(round_up(rows * sums_stride_, kCacheLine) + kCacheLine) {}

int64_t IndexPanels::columns_of(const SpmmTask& task, int64_t panel) const {
  return std::min(width_, task.columns - panel * width_);
}

const std::byte* IndexPanels::x_at(const SpmmTask& task, int64_t panel, int64_t k) const {
  return reads_x_ ? task.x.from(k, panel * width_).data
                  : task.packed_x + panel * panel_bytes_ + k * x_stride_;
}

void IndexPanels::pack(const SpmmTask& task) const {
  for (int64_t panel = 0; panel < count(task) && !reads_x_; ++panel) {
    std::byte* const to = task.packed_x + panel * panel_bytes_;
    const int64_t used = problem_.w->columns * x_stride_;
    const int64_t columns = columns_of(task, panel);
    const int64_t first_blank = columns < width_ ? 0 : used;
    std::memset(to + first_blank, 0, panel_bytes_ - first_blank);
    convert_(task.x.from(0, panel * width_), {to, x_stride_, kFloat}, problem_.w->columns, columns);
  }
}

bool IndexPanels::are_finite(const SpmmTask& task) const {
  return all_finite(problem_.isa, DType::f32, task.packed_x, count(task) * panel_bytes_);
}

void IndexPanels::clear_sums(const SpmmTask& task, int64_t rows) const {
  for (int64_t panel = 0; panel < count(task); ++panel) {
    std::memset(task.scratch + panel * block_bytes_, 0, rows * sums_stride_);
  }
}

void IndexPanels::multiply(const SpmmTask& task, int64_t panel, int64_t k, IndexJob job) const {
  job.x = x_at(task, panel, k);
  job.x_stride = x_stride_;
  job.sums = task.scratch + panel * block_bytes_;
  job.sums_stride = sums_stride_;
  if (job.ahead == nullptr) job.ahead = job.sums;
  if (width_ <= kQuad) return (width_ == 1 ? kernels_.one_column : kernels_.four_columns)(job);
  kernels_.by_vectors[ceil_div(columns_of(task, panel), kernels_.lanes) - 1](job);
}

void IndexPanels::finish(const SpmmTask& task, Range rows) const {
  for (int64_t panel = 0; panel < count(task); ++panel) {
    finish_sums(*task.epilogue, {task.scratch + panel * block_bytes_, sums_stride_, kFloat}, rows,
                columns_of(task, panel), task.y.from(0, panel * width_));
  }
}

}  // namespace bandloom::detail
