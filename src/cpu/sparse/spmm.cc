// The walk over a sparse product's tasks.
#include "cpu/sparse/spmm.h"

#include <algorithm>
#include <new>
#include <utility>

#include "core/scratch.h"
#include "core/workspace.h"

namespace bandloom::detail {
namespace {

// The first line of a worker's workspace. A worker packs its own copy of a chunk, which needs no
// barrier and is in its own cache, and keeps it for as long as its tasks are of that chunk.
struct PackedChunk {
  int64_t column = -1;
  const SpmmMethod* method = nullptr;
};

void multiply_task(const SpmmProgram& program, int64_t index, const InlineConstView& x,
                   const InlineView& y, const CompiledEpilogue& epilogue, std::byte* workspace) {
  const SpmmPass* pass = program.passes.data();
  for (; index >= pass->tasks(); ++pass) index -= pass->tasks();
  const int64_t width = pass->method->needs().chunk_columns;
  const int64_t column = pass->columns.begin + index / pass->shares() * width;
  const int64_t share = index % pass->shares();
  const Shape& y_strides = y.layout.byte_strides;
  const SpmmTask task{
      .rows = {pass->row_cuts[share], pass->row_cuts[share + 1]},
      .columns = std::min(width, pass->columns.end - column),
      .x = matrix_of(x).from(0, column),
      .y = {static_cast<std::byte*>(y.data) + column * y_strides[1], y_strides[0], y_strides[1]},
      .epilogue = &epilogue,
      .packed_x = workspace + program.packed_offset,
      .scratch = workspace + program.scratch_offset};
  auto& packed = *reinterpret_cast<PackedChunk*>(workspace);
  if (packed.column != column) {
    packed = {column, pass->method.get()};
    if (!packed.method->pack(task)) {
      packed.method = pass->fallback.get();
      packed.method->pack(task);
    }
  }
  packed.method->multiply(task);
}

void run_passes(const SpmmProgram& program, const InlineConstView& x, const InlineView& y,
                const CompiledEpilogue& epilogue, std::byte* workspace, Executor& executor) {
  for (int worker = 0; worker < program.workers; ++worker) {
    new (workspace + worker * program.worker_bytes) PackedChunk;
  }
  parallel_for(executor, program.tasks, program.workers, [&](int64_t task, int worker) {
    multiply_task(program, task, x, y, epilogue, workspace + worker * program.worker_bytes);
  });
}

CompiledEpilogue compile_epilogue(const SpmmProgram& program, const EpilogueView& epilogue,
                                  std::byte* tables) {
  const InlineLayout& y = program.problem.y;
  return {program.machine.isa, epilogue, program.problem.epilogue, y.dtype, {y.shape[0]}, tables};
}

}  // namespace

void run_spmm(const SparseStorage& w, const InlineConstView& x, const InlineView& y,
              const EpilogueView& epilogue, SpmmStrategy strategy, int max_workers) {
  const SpmmProblem problem(w, x.layout, y.layout, epilogue, strategy);
  const Machine machine(max_workers);
  const auto program = cached_program<SpmmProgram>(
      problem, machine, [&] { return std::make_shared<const SpmmProgram>(problem, w, machine); });
  check_disjoint(x, y, "x");
  if (program->passes.empty()) return;
  const Scratch scratch(program->table_bytes + program->workers * program->worker_bytes);
  std::byte* const tables = scratch.span().data();
  run_passes(*program, x, y, compile_epilogue(*program, epilogue, tables),
             tables + program->table_bytes, default_executor());
}

BoundSpmm::BoundSpmm(SparseMatrix w, const InlineLayout& x, const InlineLayout& y,
                     const EpilogueView& epilogue, SpmmStrategy strategy, int max_workers)
    : w_(std::move(w)),
      program_({storage_of(w_), x, y, epilogue, strategy}, storage_of(w_), Machine(max_workers)),
      tables_(program_.table_bytes) {
  if (!program_.passes.empty()) epilogue_ = compile_epilogue(program_, epilogue, tables_.data());
}

size_t BoundSpmm::workspace_size() const {
  return program_.passes.empty() ? 0 : with_room_to_align(program_.workers * program_.worker_bytes);
}

std::string BoundSpmm::explain() const {
  if (program_.passes.empty()) return "the output is empty\n";
  std::string text;
  for (const SpmmPass& pass : program_.passes) {
    text += concat("columns ", pass.columns, " on ", name_of(program_.machine.isa), " by ",
                   pass.method->explain(), "\n  chunks of ", pass.method->needs().chunk_columns,
                   " columns, shares of rows: ", pass.shares(), "\n");
  }
  return concat(text, "workers: ", program_.workers, ", workspace: ", workspace_size(), " bytes\n");
}

void BoundSpmm::run(const InlineConstView& x, const InlineView& y, std::span<std::byte> workspace,
                    Executor& executor) const {
  check_planned(x.layout, program_.problem.x, "x");
  check_planned(y.layout, program_.problem.y, "out");
  check_disjoint(x, y, "x");
  if (program_.passes.empty()) return;
  run_passes(program_, x, y, epilogue_, checked_workspace(workspace, workspace_size()), executor);
}

}  // namespace bandloom::detail
