// The text formats of sparse matrices. `text` has passed `as_plain_text`.
#pragma once

#include <cstdint>
#include <string_view>

#include "bandloom/sparse.h"

namespace bandloom::formats {

/// A short file may claim any number of empty rows, and each takes 16 bytes while it is read.
inline constexpr int64_t kMaxTextRows = 1 << 28;

SparseMatrix read_matrix_market(std::string_view text, DType dtype);

/// The Deep Learning Matrix Collection's: the sizes, the row offsets and the columns, each on a
/// line. It has no values, so every entry is 1.
SparseMatrix read_smtx(std::string_view text, DType dtype);

}  // namespace bandloom::formats
