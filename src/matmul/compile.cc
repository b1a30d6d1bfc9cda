// From layouts to a program: NumPy's shape rules, checks, and the choice of method.
#include <algorithm>
#include <utility>

#include "core/checks.h"
#include "matmul/program.h"
#include "simd/epilogue_checks.h"

namespace bandloom {

Dims matmul_shape(const Dims& a, const Dims& b) {
  const auto refuse = [&](const auto&... reason) {
    detail::fail("a has shape ", a, " and b has shape ", b, "; ", reason...);
  };
  if (a.empty() || b.empty()) refuse("each needs at least one dimension");
  const int64_t b_depth = b[b.size() == 1 ? 0 : b.size() - 2];
  if (a.back() != b_depth) refuse("a's ", a.back(), " columns must match b's ", b_depth, " rows");
  const size_t batch_rank = std::max({a.size(), b.size(), size_t{2}}) - 2;
  Dims shape;
  shape.reserve(batch_rank + 2);
  for (size_t from_end = batch_rank + 2; from_end > 2; --from_end) {
    const int64_t in_a = from_end > a.size() ? 1 : a[a.size() - from_end];
    const int64_t in_b = from_end > b.size() ? 1 : b[b.size() - from_end];
    if (in_a != in_b && in_a != 1 && in_b != 1) {
      refuse("batch sizes ", in_a, " and ", in_b, " do not broadcast");
    }
    shape.push_back(in_a == 1 ? in_b : in_a);
  }
  if (a.size() > 1) shape.push_back(a[a.size() - 2]);
  if (b.size() > 1) shape.push_back(b.back());
  return shape;
}

namespace detail {
namespace {

// An axis of size 1 may have any stride, and then counts as contiguous.
int64_t stride_from_end(const Layout& layout, int from_end, int64_t if_single) {
  const int axis = layout.rank() - from_end;
  return axis < 0 || layout.shape[axis] == 1 ? if_single : layout.byte_strides[axis];
}

void describe_matrices(MatmulProgram& program) {
  const Layout& a = program.a;
  const Layout& b = program.b;
  MatmulProblem& problem = program.problem;
  const int batch_rank = std::max({a.rank(), b.rank(), 2}) - 2;
  if (a.rank() > 1) program.row_axis = batch_rank;
  problem.m = a.rank() > 1 ? a.shape[a.rank() - 2] : 1;
  problem.n = b.rank() > 1 ? b.shape.back() : 1;
  problem.k = a.shape.back();
  problem.a = {nullptr, stride_from_end(a, 2, 0), stride_from_end(a, 1, size_of(a.dtype))};
  problem.b = {nullptr, stride_from_end(b, std::min(b.rank(), 2), 0),
               problem.n == 1 ? size_of(b.dtype) : b.byte_strides.back()};
  for (int axis = 0; axis < batch_rank; ++axis) {
    const int from_end = batch_rank + 2 - axis;
    program.batch.push_back({program.out.shape[axis], stride_from_end(a, from_end, 0),
                             stride_from_end(b, from_end, 0)});
    problem.batch *= program.out.shape[axis];
  }
}

// Matrices that share B and follow one another are one taller matrix.
void fold_batch(MatmulProgram& program) {
  MatmulProblem& problem = program.problem;
  int64_t out_stride = problem.m == 1 ? 0 : program.out.byte_strides[program.row_axis];
  for (int axis = static_cast<int>(program.batch.size()) - 1; axis >= 0; --axis) {
    const auto [size, a_stride, b_stride] = program.batch[axis];
    if (size != 1 && b_stride != 0) return;
    if (problem.m == 1) {
      problem.a.row_stride = a_stride;
      out_stride = program.out.byte_strides[axis];
    }
    if (size != 1 && (a_stride != problem.m * problem.a.row_stride ||
                      program.out.byte_strides[axis] != problem.m * out_stride)) {
      return;
    }
    problem.m *= size;
    problem.batch /= size;
    ++program.folded_axes;
  }
}

}  // namespace

std::shared_ptr<const MatmulProgram> compile(const Layout& a, const Layout& b,
                                             std::shared_ptr<const Panels> panels,
                                             const Layout& out, const MatmulOptions& options) {
  check_layout(a, "a");
  check_layout(b, "b");
  check_matches(out, out.dtype, matmul_shape(a.shape, b.shape), "out");
  auto program = std::make_shared<MatmulProgram>();
  program->a = a;
  program->b = b;
  program->out = out;
  MatmulProblem& problem = program->problem;
  problem.isa = panels ? panels->isa : active_isa();
  problem.a_type = a.dtype;
  problem.b_type = b.dtype;
  problem.out_type = out.dtype;
  problem.panels = std::move(panels);
  problem.max_workers = options.max_workers;
  describe_matrices(*program);
  check_product({"a", "b", a.dtype, b.dtype, out.dtype, problem.n, problem.k}, options.epilogue);
  if (out.element_count() == 0) return program;
  fold_batch(*program);
  problem.choices = Choices::of("matmul on ", name_of(problem.isa), ": ", a,
                                problem.panels ? " and packed " : " and ", b, " to ", out);
  problem.schedule = problem.choices.on_threads(options.max_workers);
  if (InnerProduct::suits(problem)) {
    program->method = std::make_unique<InnerProduct>(problem, options.epilogue);
  } else {
    program->method = std::make_unique<TiledProduct>(problem, options.epilogue);
  }
  return program;
}

}  // namespace detail
}  // namespace bandloom
