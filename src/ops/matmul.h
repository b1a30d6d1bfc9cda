// What a matmul means: NumPy's rules for shapes, and the matrices that follow from them.
#pragma once

#include <cstdint>
#include <vector>

#include "ops/epilogue.h"

namespace bandloom::detail {

/// Throws Error if the shapes do not multiply.
Shape product_shape(const Shape& a, const Shape& b);

struct MatmulProblem {
  InlineLayout a;
  InlineLayout b;  ///< with strides of 0 if it is packed
  bool is_b_packed = false;
  InlineLayout out;
  EpilogueForm epilogue;

  /// Throws Error for bad arguments.
  MatmulProblem(InlineLayout left, InlineLayout right, bool is_right_packed, InlineLayout output,
                const EpilogueView& values);
  bool operator==(const MatmulProblem&) const = default;

  int64_t columns() const { return b.rank() > 1 ? b.shape.back() : 1; }
};

inline auto fields_of(const MatmulProblem& problem) {
  return std::tie(problem.a, problem.b, problem.is_b_packed, problem.out, problem.epilogue);
}

/// A problem with outputs, as `batch` products of (m, k) by (k, n). Strides are in bytes.
struct Matrices {
  struct Strides {
    int64_t row_stride = 0;
    int64_t column_stride = 0;
  };
  /// With a stride of 0 where an operand is broadcast.
  struct BatchAxis {
    int64_t size, a_stride, b_stride;
  };

  int64_t batch = 1;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  Strides a;
  Strides b;
  std::vector<BatchAxis> batch_axes;
  int row_axis = -1;  ///< of the output; it has none if A is a vector
  /// The last of the batch's axes, if they only continue the rows: then `m` includes them.
  int folded_axes = 0;
};

Matrices matrices_of(const MatmulProblem& problem);

}  // namespace bandloom::detail
