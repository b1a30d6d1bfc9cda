#include <algorithm>
#include <cstring>

#include "core/arithmetic.h"
#include "core/checks.h"
#include "core/element.h"
#include "core/workspace.h"
#include "cpu/matmul/program.h"
#include "cpu/parallel.h"

namespace bandloom::detail {
namespace {

// With more, transposing B for the tile kernels pays.
constexpr int64_t kMostFewRows = 16;
// Shorter sums spend their time adding up lanes.
constexpr int64_t kLeastDepth = 32;
constexpr int64_t kLeastBytesPerColumn = 128;
constexpr int64_t kMostManyPerTask = 2048;

bool has_few_rows(const CpuMatmul& problem) {
  return !problem.is_b_packed && problem.m <= kMostFewRows &&
         problem.b.row_stride == size_of(problem.b_type);
}

bool has_few_columns(const CpuMatmul& problem) {
  return problem.n <= kMostFewColumns && problem.a.column_stride == size_of(problem.a_type);
}

}  // namespace

bool InnerProduct::suits(const CpuMatmul& problem) {
  return problem.k >= kLeastDepth && (has_few_rows(problem) || has_few_columns(problem)) &&
         problem.choices.flag("inner products",
                              has_few_rows(problem) || problem.k * size_of(problem.a_type) >=
                                                           kLeastBytesPerColumn * problem.n);
}

InnerProduct::InnerProduct(const CpuMatmul& problem)
    : k_(problem.k),
      few_are_rows_(has_few_rows(problem) && (!has_few_columns(problem) || problem.m <= problem.n)),
      few_(few_are_rows_ ? problem.m : problem.n),
      kernels_(inner_kernels(problem.isa, few_are_rows_ ? problem.b_type : problem.a_type)),
      isa_(problem.isa),
      to_packed_{few_are_rows_ ? problem.a_type : problem.b_type,
                 is_byte(problem.a_type) ? kWords : DType::f32},
      a_zero_point_(problem.epilogue.a_zero_point) {
  packed_size_ = size_of(to_packed_.to);
  // Four of the many rows stay near if they are read again; else long rows stream best.
  const int64_t most_depth = few_ > kFewRows ? 2048 : 8192;
  block_depth_ = round_up(ceil_div(k_, ceil_div(k_, most_depth)), kernels_.lanes);
  few_stride_ = round_up_to_odd_lines(block_depth_ * packed_size_);

  const int64_t many = few_are_rows_ ? problem.n : problem.m;
  const double cycles = static_cast<double>(problem.batch) * static_cast<double>(many) *
                        static_cast<double>(k_) * static_cast<double>(few_ + 3) /
                        static_cast<double>(2 * kernels_.lanes);
  grid_.workers = workers_for(problem.schedule, cycles, problem.max_workers);
  const int64_t shares = round_up(ceil_div(many, kMostManyPerTask), grid_.workers);
  const int64_t share = round_up(ceil_div(many, shares), kManyRows);
  grid_.rows = few_are_rows_ ? few_ : share;
  grid_.columns = few_are_rows_ ? share : few_;
  Carver carver;
  carver.take(few_, few_stride_);
  sums_offset_ = carver.take(few_ * share + kMaxLanes, 4);
  grid_.workspace = carver.size();
}

std::string InnerProduct::explain() const {
  return concat("inner products of ", few_,
                few_are_rows_ ? " packed rows of a" : " packed columns of b", " with ",
                few_are_rows_ ? "b" : "a", " read in place");
}

void InnerProduct::pack_few(const MatmulTask& task, int64_t k, int64_t depth) const {
  ConstMatrix source = few_are_rows_ ? task.a : task.b.transposed();
  if (task.panels != nullptr) {
    const int64_t size = size_of(task.panels->dtype);
    source = {task.panels->few_columns.data(), k_ * size, size};
  }
  const Matrix packed{task.workspace, few_stride_, packed_size_};
  const int32_t* const of_b = task.epilogue->finish().zero_point;
  for (int64_t i = 0; i < (few_are_rows_ ? task.rows : task.columns).size(); ++i) {
    Conversion conversion = to_packed_;
    conversion.zero_point = few_are_rows_ ? a_zero_point_ : of_b == nullptr ? 0 : of_b[i];
    Converter(isa_, conversion)(source.from(i, k), packed.from(i, 0), 1, depth);
    std::memset(packed.from(i, depth).data, 0,
                (round_up(depth, kernels_.lanes) - depth) * packed_size_);
  }
}

// From the last row up, since finishing a row spills into the next.
void InnerProduct::store(const MatmulTask& task, Matrix sums) const {
  const int64_t columns = task.columns.size();
  const int64_t rows_at_once = few_are_rows_ ? 1 : task.rows.size();
  for (int64_t row = task.rows.size() - rows_at_once; row >= 0; row -= rows_at_once) {
    const Matrix tile = sums.from(row, 0);
    task.epilogue->finish_run(tile.data, rows_at_once * columns, task.columns.begin);
    task.epilogue->curve(tile, 1, rows_at_once * columns);
    task.epilogue->store(tile, task.to.from(task.rows.begin + row, task.columns.begin),
                         rows_at_once, columns);
  }
}

void InnerProduct::run(const MatmulTask& task) const {
  const Range many = few_are_rows_ ? task.columns : task.rows;
  const int64_t few = (few_are_rows_ ? task.rows : task.columns).size();
  const ConstMatrix source = few_are_rows_ ? task.b.transposed() : task.a;
  const Matrix sums{task.workspace + sums_offset_, 4 * task.columns.size(), 4};
  const Matrix many_by_few = few_are_rows_ ? sums.transposed() : sums;
  // Those of the many rows.
  constexpr int32_t kNone = 0;
  const int32_t* const of_b = task.epilogue->finish().zero_point;
  const int32_t* const zero_points = !few_are_rows_    ? &a_zero_point_
                                     : of_b != nullptr ? of_b
                                                       : &kNone;
  const int64_t zero_point_stride = zero_points == of_b ? 1 : 0;
  const int64_t at_once = few > kFewRows ? kManyRows : many.size();
  for (int64_t k = 0; k < k_; k += block_depth_) {
    const int64_t depth = std::min(block_depth_, k_ - k);
    pack_few(task, k, depth);
    for (int64_t row = 0; row < many.size(); row += at_once) {
      const std::byte* const rows = source.from(many.begin + row, k).data;
      for (int64_t i = 0; i < few; i += kFewRows) {
        kernels_.by_few[std::min(kFewRows, few - i) - 1]({
            .many = &rows,
            .many_stride = source.row_stride,
            .count = std::min(at_once, many.size() - row),
            .depth = depth,
            .zero_points = zero_points + (many.begin + row) * zero_point_stride,
            .zero_point_stride = zero_point_stride,
            .prefetches = i == 0,
            .few = task.workspace + i * few_stride_,
            .few_stride = few_stride_,
            .out = many_by_few.from(row, i),
            .accumulates = k > 0,
        });
      }
    }
  }
  store(task, sums);
}

}  // namespace bandloom::detail
