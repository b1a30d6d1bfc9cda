// The sparse product on the CPU, for the bindings and for models.
#pragma once

#include <span>

#include "cpu/sparse/program.h"

namespace bandloom::detail {

/// `bandloom::spmm`, by a cached program.
void run_spmm(const SparseStorage& w, const InlineConstView& x, const InlineView& y,
              const EpilogueView& epilogue, SpmmStrategy strategy, int max_workers = 0);

/// A program with its matrix and the values of its epilogue.
class BoundSpmm {
 public:
  BoundSpmm(SparseMatrix w, const InlineLayout& x, const InlineLayout& y,
            const EpilogueView& epilogue, SpmmStrategy strategy, int max_workers);

  size_t workspace_size() const;
  int max_workers() const { return program_.workers; }
  std::string explain() const;
  void run(const InlineConstView& x, const InlineView& y, std::span<std::byte> workspace,
           Executor& executor) const;

 private:
  SparseMatrix w_;
  SpmmProgram program_;
  Buffer tables_;
  CompiledEpilogue epilogue_;
};

}  // namespace bandloom::detail
