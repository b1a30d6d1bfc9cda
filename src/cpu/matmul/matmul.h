// Matmul on the CPU, for the bindings and for models.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "bandloom/executor.h"
#include "cpu/matmul/program.h"

namespace bandloom::detail {

/// The right operand: a view, or a `PackedMatrix`, of which the view has just the type and shape.
struct RightOperand {
  InlineConstView view;
  const Panels* panels = nullptr;

  RightOperand(InlineConstView given) : view(std::move(given)) {}
  RightOperand(const Panels& packed)
      : view(nullptr, {packed.dtype, {packed.depth, packed.columns}, {0, 0}}), panels(&packed) {}
};

/// `bandloom::matmul`, by a cached program.
void run_matmul(const InlineConstView& a, const RightOperand& b, const InlineView& out,
                const EpilogueView& epilogue, const Residual& residual, int max_workers = 0);

/// A program with the values of its epilogue.
class BoundMatmul {
 public:
  /// The data of `b` is not read.
  BoundMatmul(const InlineLayout& a, const RightOperand& b, const InlineLayout& out,
              const EpilogueView& epilogue, int max_workers);

  size_t workspace_size() const;
  int max_workers() const;
  std::string explain() const;
  void run(const InlineConstView& a, const RightOperand& b, const InlineView& out,
           std::span<std::byte> workspace, Executor& executor, const Residual& residual = {}) const;

 private:
  MatmulProgram program_;
  Buffer tables_;
  CompiledEpilogue epilogue_;
};

}  // namespace bandloom::detail
