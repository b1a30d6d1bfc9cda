// From a caller's arrays to `Csr`.
#pragma once

#include <optional>

#include "ops/sparse/csr.h"

namespace bandloom::detail {

Csr csr_from_arrays(CsrIndices row_ptr, CsrIndices col_indices, const ConstView& values,
                    const Dims& shape, std::optional<DType> dtype);
/// Of a floating-point matrix.
int64_t count_nonzeros(const ConstView& dense);
Csr csr_from_dense(const ConstView& dense, std::optional<DType> dtype);

}  // namespace bandloom::detail
