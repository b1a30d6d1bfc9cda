#include "ops/sparse/csr.h"

#include <algorithm>

#include "core/checks.h"
#include "core/memory_limit.h"

namespace bandloom::detail {

Csr::Csr(DType value_type, const Dims& shape, int64_t capacity)
    : dtype(value_type), rows(shape[0]), columns(shape[1]) {
  // Packing needs about as much again.
  check_fits_in_memory(2 * (8.0 * rows + (4.0 + size_of(dtype)) * capacity), "the sparse matrix");
  // Loops without a branch write one entry too many.
  index_buffer = Buffer((capacity + 1) * sizeof(int32_t));
  values = Buffer(capacity * size_of(dtype) + kValueSlack);
  offsets.reserve(rows + 1);
  offsets.push_back(0);
}

void check_sparse_shape(const Dims& shape) {
  if (shape.size() != 2 || std::ranges::min(shape) < 0 ||
      std::ranges::max(shape) > kMaxSparseSide) {
    fail("the shape is ", shape, "; a sparse matrix has two sizes, each from 0 to ",
         kMaxSparseSide);
  }
}

}  // namespace bandloom::detail
