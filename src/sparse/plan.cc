// The public functions of the sparse product, and the walk over its tasks.
#include <algorithm>
#include <new>

#include "core/checks.h"
#include "core/parallel.h"
#include "core/scratch.h"
#include "sparse/program.h"

namespace bandloom {
namespace {

using detail::kCacheLine;
using detail::SpmmPass;
using detail::SpmmProgram;

// The first line of a worker's workspace. A worker packs its own copy of a chunk, which needs no
// barrier and is in its own cache, and keeps it for as long as its tasks are of that chunk.
struct PackedChunk {
  int64_t column = -1;
  const detail::SpmmMethod* method = nullptr;
};

int64_t bytes_per_worker(const SpmmProgram& program) {
  return kCacheLine + program.packed_bytes + program.scratch_bytes;
}

void run_task(const SpmmProgram& program, int64_t index, const ConstView& x, const View& y,
              std::byte* workspace) {
  const SpmmPass* pass = program.passes.data();
  for (; index >= pass->tasks(); ++pass) index -= pass->tasks();
  const int64_t width = pass->method->needs().chunk_columns;
  const int64_t column = pass->columns.begin + index / pass->shares() * width;
  const int64_t share = index % pass->shares();
  const Dims& y_strides = y.layout.byte_strides;
  const detail::SpmmTask task{
      .rows = {pass->row_cuts[share], pass->row_cuts[share + 1]},
      .columns = std::min(width, pass->columns.end - column),
      .x = detail::matrix_of(x).from(0, column),
      .y = {static_cast<std::byte*>(y.data) + column * y_strides[1], y_strides[0], y_strides[1]},
      .packed_x = workspace + kCacheLine,
      .scratch = workspace + kCacheLine + program.packed_bytes};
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

}  // namespace

SpmmPlan::SpmmPlan(const SparseMatrix& w, const Layout& x, const Layout& y,
                   const SpmmOptions& options)
    : program_(detail::compile_spmm(w.storage_, x, y, options)) {}

size_t SpmmPlan::workspace_size() const {
  if (program_->passes.empty()) return 0;
  return program_->workers * bytes_per_worker(*program_) + kCacheLine - 1;
}

int SpmmPlan::max_workers() const {
  return program_->workers;
}

std::string SpmmPlan::explain() const {
  if (program_->passes.empty()) return "the output is empty\n";
  std::string text;
  for (const SpmmPass& pass : program_->passes) {
    text +=
        detail::concat("columns ", pass.columns, " on ", name_of(program_->problem.isa), " by ",
                       pass.method->explain(), "\n  chunks of ", pass.method->needs().chunk_columns,
                       " columns, shares of rows: ", pass.shares(), "\n");
  }
  return detail::concat(text, "workers: ", program_->workers, ", workspace: ", workspace_size(),
                        " bytes\n");
}

void SpmmPlan::run(const ConstView& x, const View& y, std::span<std::byte> workspace,
                   Executor& executor) const {
  const SpmmProgram& program = *program_;
  detail::check_planned(x.layout, program.x, "x");
  detail::check_planned(y.layout, program.y, "out");
  detail::check_disjoint(x, y, "x");
  if (program.passes.empty()) return;
  std::byte* const aligned = detail::checked_workspace(workspace, workspace_size());
  const int64_t stride = bytes_per_worker(program);
  for (int worker = 0; worker < program.workers; ++worker) {
    new (aligned + worker * stride) PackedChunk;
  }
  int64_t tasks = 0;
  for (const SpmmPass& pass : program.passes) tasks += pass.tasks();
  detail::parallel_for(executor, tasks, program.workers, [&](int64_t task, int worker) {
    run_task(program, task, x, y, aligned + worker * stride);
  });
}

void spmm(const SparseMatrix& w, const ConstView& x, const View& y, const SpmmOptions& options) {
  const SpmmPlan plan(w, x.layout, y.layout, options);
  plan.run(x, y, detail::Scratch(plan.workspace_size()).span());
}

}  // namespace bandloom
