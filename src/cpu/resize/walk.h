// Whether the kernels that go along whole rows in blocks suit a band of up to four taps.
#pragma once

#include <cstdint>
#include <optional>

#include "cpu/resize/column_kernel.h"

namespace bandloom::detail {

/// The rows of the ring that both axes at once need.
int64_t walk_taps(const Band& rows, const Band& columns);

/// Both axes at once, from `problem.stored` to `to`. Empty if no kernel can, or two passes are
/// faster.
std::optional<ColumnKernel> walk_both_axes(const ColumnProblem& problem, const Band& rows,
                                           DType to);

/// The same for the columns alone, as the last step.
std::optional<ColumnKernel> walk_columns(const ColumnProblem& problem, DType to);

}  // namespace bandloom::detail
