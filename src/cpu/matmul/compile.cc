// From a problem to a program: the choice of method.
#include "core/workspace.h"
#include "cpu/matmul/program.h"

namespace bandloom::detail {

MatmulProgram::MatmulProgram(const MatmulProblem& given, const Machine& target)
    : problem(given), machine(target) {
  if (problem.out.element_count() == 0) return;
  matrices = matrices_of(problem);
  const Choices choices =
      Choices::of("matmul on ", name_of(machine.isa), ": ", problem.a,
                  problem.is_b_packed ? " and packed " : " and ", problem.b, " to ", problem.out);
  const CpuMatmul product{matrices,
                          machine.isa,
                          problem.a.dtype,
                          problem.b.dtype,
                          problem.is_b_packed,
                          problem.epilogue,
                          machine.max_workers,
                          choices,
                          on_threads(choices, machine.max_workers)};
  if (InnerProduct::suits(product)) {
    method = std::make_unique<InnerProduct>(product);
  } else {
    method = std::make_unique<TiledProduct>(product);
  }
  table_bytes = CompiledEpilogue::table_bytes(problem.epilogue, matrices.n);
  workspace_bytes =
      checked_bytes({method->grid().workers, method->grid().workspace}, "the workspace");
}

}  // namespace bandloom::detail
