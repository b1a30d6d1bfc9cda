// The file of one sparse matrix, in memory.
#pragma once

#include <string>
#include <string_view>

#include "bandloom/sparse.h"

namespace bandloom::formats {

std::string sparse_to_bytes(const SparseMatrix& matrix);
SparseMatrix sparse_from_bytes(std::string_view bytes);

}  // namespace bandloom::formats
