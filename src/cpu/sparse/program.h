// What a plan of the sparse product holds.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "cpu/plan_cache.h"
#include "cpu/sparse/method.h"
#include "ops/sparse/problem.h"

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

/// It refers to its matrix without keeping it, so only a caller who holds that may run it.
struct SpmmProgram {
  SpmmProgram(const SpmmProblem& given, const SparseStorage& matrix, const Machine& target);
  SpmmProgram(const SpmmProgram&) = delete;
  SpmmProgram& operator=(const SpmmProgram&) = delete;
  size_t byte_count() const { return sizeof(*this) + sizeof(int64_t) * tasks; }

  SpmmProblem problem;
  Machine machine;
  CpuSpmm product;
  std::vector<SpmmPass> passes;  ///< none if y is empty
  int64_t tasks = 0;
  int workers = 1;
  int64_t table_bytes = 0;  ///< of the epilogue

  // Of each worker, whose first line says which chunk it has packed.
  int64_t packed_bytes = 0;
  int64_t scratch_bytes = 0;
  int64_t packed_offset = 0;
  int64_t scratch_offset = 0;
  int64_t worker_bytes = 0;
};

}  // namespace bandloom::detail
