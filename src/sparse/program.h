// What a plan of the sparse product holds.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "sparse/method.h"

namespace bandloom::detail {

/// Columns of x that one method multiplies. A task is a chunk of them by a share of the rows.
struct SpmmPass {
  Range columns;
  std::unique_ptr<SpmmMethod> method;
  /// For a chunk that `method` refuses, because it has a NaN or an infinity.
  std::unique_ptr<SpmmMethod> fallback;
  int64_t chunks = 0;
  std::vector<int64_t> row_cuts;  ///< from 0 to M, into shares of equal work

  int64_t shares() const { return std::ssize(row_cuts) - 1; }
  int64_t tasks() const { return chunks * shares(); }
};

struct SpmmProgram {
  SpmmProblem problem;
  Layout x;
  Layout y;
  std::vector<SpmmPass> passes;  ///< none if y is empty
  int workers = 1;
  /// Per worker, in whole cache lines.
  int64_t packed_bytes = 0;
  int64_t scratch_bytes = 0;
};

std::shared_ptr<const SpmmProgram> compile_spmm(std::shared_ptr<const SparseStorage> w,
                                                const Layout& x, const Layout& y,
                                                const SpmmOptions& options);

}  // namespace bandloom::detail
