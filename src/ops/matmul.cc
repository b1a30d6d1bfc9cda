#include "ops/matmul.h"

#include <algorithm>
#include <utility>

#include "bandloom/matmul.h"
#include "core/checks.h"

namespace bandloom {
namespace detail {
namespace {

// An axis of size 1 may have any stride, and then counts as contiguous.
int64_t stride_from_end(const InlineLayout& layout, int from_end, int64_t if_single) {
  const int axis = layout.rank() - from_end;
  return axis < 0 || layout.shape[axis] == 1 ? if_single : layout.byte_strides[axis];
}

Matrices unfolded(const InlineLayout& a, const InlineLayout& b, const InlineLayout& out) {
  Matrices matrices;
  const int batch_rank = std::max({a.rank(), b.rank(), 2}) - 2;
  if (a.rank() > 1) matrices.row_axis = batch_rank;
  matrices.m = a.rank() > 1 ? a.shape[a.rank() - 2] : 1;
  matrices.n = b.rank() > 1 ? b.shape.back() : 1;
  matrices.k = a.shape.back();
  matrices.a = {stride_from_end(a, 2, 0), stride_from_end(a, 1, size_of(a.dtype))};
  matrices.b = {stride_from_end(b, std::min(b.rank(), 2), 0),
                matrices.n == 1 ? size_of(b.dtype) : b.byte_strides.back()};
  for (int axis = 0; axis < batch_rank; ++axis) {
    const int from_end = batch_rank + 2 - axis;
    matrices.batch_axes.push_back(
        {out.shape[axis], stride_from_end(a, from_end, 0), stride_from_end(b, from_end, 0)});
    matrices.batch *= out.shape[axis];
  }
  return matrices;
}

// Matrices that share B and follow one another are one taller matrix.
void fold_batch(Matrices& matrices, const InlineLayout& out) {
  int64_t out_stride = matrices.m == 1 ? 0 : out.byte_strides[matrices.row_axis];
  for (int axis = static_cast<int>(matrices.batch_axes.size()) - 1; axis >= 0; --axis) {
    const auto [size, a_stride, b_stride] = matrices.batch_axes[axis];
    if (size != 1 && b_stride != 0) return;
    if (matrices.m == 1) {
      matrices.a.row_stride = a_stride;
      out_stride = out.byte_strides[axis];
    }
    if (size != 1 && (a_stride != matrices.m * matrices.a.row_stride ||
                      out.byte_strides[axis] != matrices.m * out_stride)) {
      return;
    }
    matrices.m *= size;
    matrices.batch /= size;
    ++matrices.folded_axes;
  }
}

}  // namespace

Shape product_shape(const Shape& a, const Shape& b) {
  const auto refuse = [&](const auto&... reason) {
    fail("a has shape ", a, " and b has shape ", b, "; ", reason...);
  };
  if (a.empty() || b.empty()) refuse("each needs at least one dimension");
  const int64_t b_depth = b[b.size() == 1 ? 0 : b.size() - 2];
  if (a.back() != b_depth) refuse("a's ", a.back(), " columns must match b's ", b_depth, " rows");
  const size_t batch_rank = std::max({a.size(), b.size(), size_t{2}}) - 2;
  Shape shape;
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

MatmulProblem::MatmulProblem(InlineLayout left, InlineLayout right, bool is_right_packed,
                             InlineLayout output, const EpilogueView& values)
    : a(std::move(left)),
      b(std::move(right)),
      is_b_packed(is_right_packed),
      out(std::move(output)) {
  check_layout(a, "a");
  check_layout(b, "b");
  check_matches(out, out.dtype, product_shape(a.shape, b.shape), "out");
  epilogue =
      check_product({"a", "b", a.dtype, b.dtype, out.dtype, columns(), a.shape.back()}, values);
}

Matrices matrices_of(const MatmulProblem& problem) {
  Matrices matrices = unfolded(problem.a, problem.b, problem.out);
  fold_batch(matrices, problem.out);
  return matrices;
}

}  // namespace detail

Dims matmul_shape(const Dims& a, const Dims& b) {
  return detail::product_shape(a, b);
}

}  // namespace bandloom
