// The public functions, and the walk over a batch's tasks.
#include <algorithm>

#include "core/arithmetic.h"
#include "core/checks.h"
#include "core/parallel.h"
#include "core/scratch.h"
#include "matmul/program.h"
#include "simd/epilogue_checks.h"

namespace bandloom {
namespace {

using detail::ceil_div;
using detail::MatmulProgram;

// The stride between the rows of a tensor of the output's shape, once `folded` of the batch's axes
// count as rows too; nothing if they are not evenly spaced.
std::optional<int64_t> row_stride(const MatmulProgram& program, const Layout& layout, int folded) {
  const int batch_rank = static_cast<int>(program.batch.size());
  int64_t rows = 1;
  int64_t stride = 0;
  for (int axis = std::max(program.row_axis, batch_rank - 1); axis >= batch_rank - folded; --axis) {
    if (layout.shape[axis] == 1) continue;
    if (rows == 1) stride = layout.byte_strides[axis];
    if (layout.byte_strides[axis] != rows * stride) return std::nullopt;
    rows *= layout.shape[axis];
  }
  return stride;
}

template <class Byte>
detail::MatrixOf<Byte> result_matrix(const MatmulProgram& program, Byte* data, const Layout& layout,
                                     int folded) {
  return {data, *row_stride(program, layout, folded),
          program.problem.n == 1 ? size_of(layout.dtype) : layout.byte_strides.back()};
}

void run_tasks(const MatmulProgram& program, const ConstView& a, const void* b, const View& output,
               const std::optional<ConstView>& residual, std::byte* workspace, Executor& executor) {
  const detail::MatmulProblem& problem = program.problem;
  const detail::TaskGrid& grid = program.method->grid();
  const bool folds = !residual || row_stride(program, residual->layout, program.folded_axes);
  const int folded = folds ? program.folded_axes : 0;
  const int outer_axes = static_cast<int>(program.batch.size()) - folded;
  int64_t batch = 1;
  for (int axis = 0; axis < outer_axes; ++axis) batch *= program.batch[axis].size;
  const int64_t m = problem.batch * problem.m / batch;

  detail::MatmulTask first{problem.a, problem.b, {}, {}, {}};
  first.a.data = static_cast<const std::byte*>(a.data);
  first.b.data = static_cast<const std::byte*>(b);
  // Operands without elements may have no address to move from.
  if (problem.k == 0) first.a = first.b = {};
  first.to.out =
      result_matrix(program, static_cast<std::byte*>(output.data), output.layout, folded);
  detail::Converter add_residual;
  if (residual) {
    add_residual = detail::residual_adder(problem.isa, residual->layout.dtype);
    first.to.add_residual = &add_residual;
    first.to.residual = result_matrix(program, static_cast<const std::byte*>(residual->data),
                                      residual->layout, folded);
  }

  const int64_t down = ceil_div(m, grid.rows);
  const int64_t across = ceil_div(problem.n, grid.columns);
  detail::parallel_for(executor, batch * down * across, grid.workers, [&](int64_t i, int worker) {
    detail::MatmulTask task = first;
    const int64_t column = i % across * grid.columns;
    const int64_t row = i / across % down * grid.rows;
    task.rows = {row, std::min(row + grid.rows, m)};
    task.columns = {column, std::min(column + grid.columns, problem.n)};
    task.workspace = workspace + worker * grid.workspace;
    int64_t item = i / (across * down);
    for (int axis = outer_axes - 1; axis >= 0; item /= program.batch[axis--].size) {
      const int64_t index = item % program.batch[axis].size;
      if (problem.k > 0) task.a.data += index * program.batch[axis].a_stride;
      if (problem.k > 0) task.b.data += index * program.batch[axis].b_stride;
      task.to.out.data += index * output.layout.byte_strides[axis];
      if (residual) task.to.residual.data += index * residual->layout.byte_strides[axis];
    }
    program.method->run(task);
  });
}

size_t workspace_of(const MatmulProgram& program) {
  if (!program.method) return 0;
  const detail::TaskGrid& grid = program.method->grid();
  return grid.workers * grid.workspace + detail::kCacheLine - 1;
}

void check_and_run(const MatmulProgram& program, const ConstView& a, const ConstView* b,
                   const View& output, std::span<std::byte> workspace, Executor& executor,
                   const std::optional<ConstView>& residual) {
  if ((b == nullptr) != (program.problem.panels != nullptr)) {
    detail::fail(b == nullptr ? "the plan needs b" : "the plan has a packed b, and takes no other");
  }
  detail::check_planned(a.layout, program.a, "a");
  detail::check_planned(output.layout, program.out, "out");
  detail::check_disjoint(a, output, "a");
  if (b != nullptr) {
    detail::check_planned(b->layout, program.b, "b");
    detail::check_disjoint(*b, output, "b");
  }
  detail::check_residual(residual, output);
  if (!program.method) return;
  run_tasks(program, a, b == nullptr ? nullptr : b->data, output, residual,
            detail::checked_workspace(workspace, workspace_of(program)), executor);
}

}  // namespace

MatmulPlan::MatmulPlan(const Layout& a, const Layout& b, const Layout& output,
                       const MatmulOptions& options)
    : program_(detail::compile(a, b, nullptr, output, options)) {}

MatmulPlan::MatmulPlan(const Layout& a, const PackedMatrix& b, const Layout& output,
                       const MatmulOptions& options)
    : program_(detail::compile(a, {b.dtype(), b.shape(), {0, 0}}, b.panels_, output, options)) {}

size_t MatmulPlan::workspace_size() const {
  return workspace_of(*program_);
}

int MatmulPlan::max_workers() const {
  return program_->method ? program_->method->grid().workers : 1;
}

std::string MatmulPlan::explain() const {
  if (!program_->method) return "the output is empty\n";
  const detail::MatmulProblem& problem = program_->problem;
  const detail::TaskGrid& grid = program_->method->grid();
  return detail::concat(
      problem.batch, " of ", Dims{problem.m, problem.k}, " by ", Dims{problem.k, problem.n}, " on ",
      name_of(problem.isa), ": ", program_->method->explain(), "\n  tasks of ", grid.rows, " by ",
      grid.columns, ", workers: ", grid.workers, ", workspace: ", workspace_size(), " bytes\n");
}

void MatmulPlan::run(const ConstView& a, const ConstView& b, const View& output,
                     std::span<std::byte> workspace, Executor& executor,
                     const std::optional<ConstView>& residual) const {
  check_and_run(*program_, a, &b, output, workspace, executor, residual);
}

void MatmulPlan::run(const ConstView& a, const View& output, std::span<std::byte> workspace,
                     Executor& executor, const std::optional<ConstView>& residual) const {
  check_and_run(*program_, a, nullptr, output, workspace, executor, residual);
}

void matmul(const ConstView& a, const ConstView& b, const View& output,
            const MatmulOptions& options, const std::optional<ConstView>& residual) {
  const MatmulPlan plan(a.layout, b.layout, output.layout, options);
  plan.run(a, b, output, detail::Scratch(plan.workspace_size()).span(), default_executor(),
           residual);
}

void matmul(const ConstView& a, const PackedMatrix& b, const View& output,
            const MatmulOptions& options, const std::optional<ConstView>& residual) {
  const MatmulPlan plan(a.layout, b, output.layout, options);
  plan.run(a, output, detail::Scratch(plan.workspace_size()).span(), default_executor(), residual);
}

}  // namespace bandloom
