// Pixel shuffle on the CPU, for the bindings and for models.
#pragma once

#include <optional>

#include "cpu/plan_cache.h"
#include "cpu/shuffle/permutation.h"
#include "ops/shuffle.h"

namespace bandloom::detail {

struct ShuffleProgram {
  ShuffleProgram(const ShuffleProblem& given, const Machine& target);
  size_t byte_count() const;
  /// The views have the problem's layouts.
  void run(const InlineConstView& input, const InlineView& output, Executor& executor) const;

  ShuffleProblem problem;
  Machine machine;
  std::optional<Permutation> permutation;  ///< empty if the output is
};

/// `pixel_shuffle` or `pixel_unshuffle`, by a cached program.
void run_shuffle(const InlineConstView& input, const InlineView& output,
                 const ShuffleOptions& options, Shuffling direction);

}  // namespace bandloom::detail
