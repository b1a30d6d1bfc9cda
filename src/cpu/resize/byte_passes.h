// Chooses integer kernels for u8 rows that are blended before they are filtered along the row.
#pragma once

#include <optional>

#include "cpu/resize/column_kernel.h"

namespace bandloom::detail {

struct BytePasses {
  RowKernel blend = nullptr;  // to 16-bit fixed point
  PackedBand rows;
  /// From those rows to f32. Without it they are widened, for a floating-point kernel.
  std::optional<ColumnKernel> columns;
};

/// The fastest kernels with which a result is within 1 level, rounded or not, and a constant stays
/// itself. Empty if there are none. `columns` may be null.
std::optional<BytePasses> choose_byte_passes(const ResizeKernels& kernels, const Band& rows,
                                             const Band* columns, int64_t channels,
                                             bool ends_in_bytes);

}  // namespace bandloom::detail
