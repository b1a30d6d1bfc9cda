// For few columns, where reading w takes most of the time.
#include <algorithm>
#include <cstring>

#include "core/checks.h"
#include "cpu/parallel.h"
#include "cpu/sparse/method.h"

namespace bandloom::detail {
namespace {

// Sums of these many rows are finished together. Streams break between blocks, so they are long.
constexpr int64_t kBlockRows = 1024;

class InRegisters final : public SpmmMethod {
 public:
  InRegisters(const CpuSpmm& problem, int64_t columns, int64_t widest)
      : problem_(problem),
        kernels_(problem.kernels_in_registers()),
        factor_type_(problem.multiplies_pairs() || problem.picks_x() ? problem.x_dtype
                                                                     : DType::f32),
        convert_(problem.isa, {problem.x_dtype, factor_type_}),
        x_stride_(
            round_up_to_odd_lines(problem.w->words_per_row() * kWordBits * size_of(factor_type_))),
        sums_stride_(
            round_up_to_odd_lines(4 * (std::min(kBlockRows, problem.w->rows) + kMaxLanes))) {
    // Every four rows read the whole chunk, so it stays in L2.
    const int64_t most = std::min<int64_t>(cpu_info().l2_bytes / 2 / x_stride_, 48);
    needs_.chunk_columns = even_chunk(columns, std::min(most, widest), kernels_.most_columns);
    needs_.packed_bytes = needs_.chunk_columns * x_stride_;
    needs_.scratch_bytes = needs_.chunk_columns * sums_stride_;
    needs_.row_cost = 0.25 * static_cast<double>(problem.w->columns * needs_.chunk_columns);
    needs_.task_rows = 128;
  }

  bool pack(const SpmmTask& task) const override {
    const int64_t depth = problem_.w->columns;
    const Matrix packed{task.packed_x, x_stride_, size_of(factor_type_)};
    convert_(task.x.transposed(), packed, task.columns, depth);
    for (int64_t column = 0; column < task.columns; ++column) {
      std::memset(packed.from(column, depth).data, 0, x_stride_ - depth * packed.column_stride);
    }
    return all_finite(problem_.isa, factor_type_, task.packed_x, task.columns * x_stride_);
  }

  void multiply(const SpmmTask& task) const override {
    const Matrix sums{task.scratch, sums_stride_, sizeof(float)};
    const int64_t groups = ceil_div(task.columns, kernels_.most_columns);
    for (int64_t first = task.rows.begin; first < task.rows.end; first += kBlockRows) {
      RegisterJob job;
      job.storage = problem_.w;
      job.end = std::min(first + kBlockRows, task.rows.end);
      job.spacing = ceil_div(job.end - first, kStreams);
      // Further groups of columns find the rows in L1.
      job.length = groups == 1 ? job.spacing : 1;
      for (job.row = first; job.row < first + job.spacing; job.row += job.length) {
        for (int64_t group = 0; group < groups; ++group) {
          const Range columns = even_share(task.columns, groups, group);
          job.x = {task.packed_x + columns.begin * x_stride_, x_stride_, size_of(factor_type_)};
          job.sums = sums.from(columns.begin, job.row - first);
          kernels_.by_columns[columns.size() - 1](job);
        }
      }
      finish_sums(*task.epilogue, sums.transposed(), {first, job.end}, task.columns, task.y);
    }
  }

  std::string explain() const override {
    return concat("registers: ", problem_.picks_x() ? "picks from x" : "expands the weights",
                  " in registers, with x in ", factor_type_);
  }

 private:
  const CpuSpmm& problem_;
  RegisterKernels kernels_;
  DType factor_type_;
  Converter convert_;
  int64_t x_stride_;
  int64_t sums_stride_;
};

}  // namespace

std::unique_ptr<SpmmMethod> in_registers(const CpuSpmm& problem, int64_t columns, int64_t widest) {
  return std::make_unique<InRegisters>(problem, columns, widest);
}

}  // namespace bandloom::detail
