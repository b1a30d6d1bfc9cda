// The walk over a batch's tasks.
#include "cpu/matmul/matmul.h"

#include <algorithm>

#include "core/scratch.h"
#include "core/workspace.h"

namespace bandloom::detail {
namespace {

// The stride between the rows of a tensor of the output's shape, once `folded` of the batch's axes
// count as rows too; nothing if they are not evenly spaced.
std::optional<int64_t> row_stride(const Matrices& matrices, const InlineLayout& layout,
                                  int folded) {
  const int batch_rank = static_cast<int>(matrices.batch_axes.size());
  int64_t rows = 1;
  int64_t stride = 0;
  for (int axis = std::max(matrices.row_axis, batch_rank - 1); axis >= batch_rank - folded;
       --axis) {
    if (layout.shape[axis] == 1) continue;
    if (rows == 1) stride = layout.byte_strides[axis];
    if (layout.byte_strides[axis] != rows * stride) return std::nullopt;
    rows *= layout.shape[axis];
  }
  return stride;
}

template <class Byte>
MatrixOf<Byte> result_matrix(const Matrices& matrices, Byte* data, const InlineLayout& layout,
                             int folded) {
  return {data, *row_stride(matrices, layout, folded),
          matrices.n == 1 ? size_of(layout.dtype) : layout.byte_strides.back()};
}

void run_products(const MatmulProgram& program, const InlineConstView& a, const RightOperand& b,
                  const InlineView& output, const CompiledEpilogue& epilogue,
                  const Residual& residual, std::byte* workspace, Executor& executor) {
  const Matrices& matrices = program.matrices;
  const TaskGrid& grid = program.method->grid();
  const bool folds = !residual || row_stride(matrices, residual->layout, matrices.folded_axes);
  const int folded = folds ? matrices.folded_axes : 0;
  const int outer_axes = static_cast<int>(matrices.batch_axes.size()) - folded;
  int64_t batch = 1;
  for (int axis = 0; axis < outer_axes; ++axis) batch *= matrices.batch_axes[axis].size;
  const int64_t m = matrices.batch * matrices.m / batch;

  const auto operand = [](const void* data, Matrices::Strides strides) {
    return ConstMatrix{static_cast<const std::byte*>(data), strides.row_stride,
                       strides.column_stride};
  };
  MatmulTask first{operand(a.data, matrices.a),
                   operand(b.view.data, matrices.b),
                   b.panels,
                   &epilogue,
                   {},
                   {},
                   {}};
  // Operands without elements may have no address to move from.
  if (matrices.k == 0) first.a = first.b = {};
  first.to.out =
      result_matrix(matrices, static_cast<std::byte*>(output.data), output.layout, folded);
  Converter add_residual;
  if (residual) {
    add_residual = residual_adder(program.machine.isa, residual->layout.dtype);
    first.to.add_residual = &add_residual;
    first.to.residual = result_matrix(matrices, static_cast<const std::byte*>(residual->data),
                                      residual->layout, folded);
  }

  const int64_t down = ceil_div(m, grid.rows);
  const int64_t across = ceil_div(matrices.n, grid.columns);
  parallel_for(executor, batch * down * across, grid.workers, [&](int64_t i, int worker) {
    MatmulTask task = first;
    const int64_t column = i % across * grid.columns;
    const int64_t row = i / across % down * grid.rows;
    task.rows = {row, std::min(row + grid.rows, m)};
    task.columns = {column, std::min(column + grid.columns, matrices.n)};
    task.workspace = workspace + worker * grid.workspace;
    int64_t item = i / (across * down);
    for (int axis = outer_axes - 1; axis >= 0; item /= matrices.batch_axes[axis--].size) {
      const int64_t index = item % matrices.batch_axes[axis].size;
      if (matrices.k > 0) task.a.data += index * matrices.batch_axes[axis].a_stride;
      if (matrices.k > 0) task.b.data += index * matrices.batch_axes[axis].b_stride;
      task.to.out.data += index * output.layout.byte_strides[axis];
      if (residual) task.to.residual.data += index * residual->layout.byte_strides[axis];
    }
    program.method->run(task);
  });
}

Machine machine_for(const RightOperand& b, int max_workers) {
  return Machine(max_workers, b.panels != nullptr ? b.panels->isa : active_isa());
}

void check_memory(const InlineConstView& a, const RightOperand& b, const InlineView& out,
                  const Residual& residual) {
  check_disjoint(a, out, "a");
  if (b.panels == nullptr) check_disjoint(b.view, out, "b");
  check_residual(residual, out);
}

CompiledEpilogue compile_epilogue(const MatmulProgram& program, const EpilogueView& epilogue,
                                  std::byte* tables) {
  const MatmulProblem& problem = program.problem;
  return {program.machine.isa, epilogue, problem.epilogue, problem.out.dtype,
          {problem.columns()}, tables};
}

}  // namespace

void run_matmul(const InlineConstView& a, const RightOperand& b, const InlineView& out,
                const EpilogueView& epilogue, const Residual& residual, int max_workers) {
  const MatmulProblem problem(a.layout, b.view.layout, b.panels != nullptr, out.layout, epilogue);
  const Machine machine = machine_for(b, max_workers);
  const auto program = cached_program<MatmulProgram>(
      problem, machine, [&] { return std::make_shared<const MatmulProgram>(problem, machine); });
  check_memory(a, b, out, residual);
  if (!program->method) return;
  const Scratch scratch(program->table_bytes + program->workspace_bytes);
  std::byte* const tables = scratch.span().data();
  run_products(*program, a, b, out, compile_epilogue(*program, epilogue, tables), residual,
               tables + program->table_bytes, default_executor());
}

BoundMatmul::BoundMatmul(const InlineLayout& a, const RightOperand& b, const InlineLayout& out,
                         const EpilogueView& epilogue, int max_workers)
    : program_({a, b.view.layout, b.panels != nullptr, out, epilogue}, machine_for(b, max_workers)),
      tables_(program_.table_bytes) {
  if (program_.method) epilogue_ = compile_epilogue(program_, epilogue, tables_.data());
}

size_t BoundMatmul::workspace_size() const {
  return program_.method ? with_room_to_align(program_.workspace_bytes) : 0;
}

int BoundMatmul::max_workers() const {
  return program_.method ? program_.method->grid().workers : 1;
}

std::string BoundMatmul::explain() const {
  if (!program_.method) return "the output is empty\n";
  const Matrices& matrices = program_.matrices;
  const TaskGrid& grid = program_.method->grid();
  return concat(matrices.batch, " of ", Dims{matrices.m, matrices.k}, " by ",
                Dims{matrices.k, matrices.n}, " on ", name_of(program_.machine.isa), ": ",
                program_.method->explain(), "\n  tasks of ", grid.rows, " by ", grid.columns,
                ", workers: ", grid.workers, ", workspace: ", workspace_size(), " bytes\n");
}

void BoundMatmul::run(const InlineConstView& a, const RightOperand& b, const InlineView& out,
                      std::span<std::byte> workspace, Executor& executor,
                      const Residual& residual) const {
  check_planned(a.layout, program_.problem.a, "a");
  check_planned(out.layout, program_.problem.out, "out");
  check_planned(b.view.layout, program_.problem.b, "b");
  check_memory(a, b, out, residual);
  if (!program_.method) return;
  run_products(program_, a, b, out, epilogue_, residual,
               checked_workspace(workspace, workspace_size()), executor);
}

}  // namespace bandloom::detail
