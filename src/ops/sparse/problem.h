// What a sparse product means.
#pragma once

#include "ops/epilogue.h"
#include "ops/sparse/storage.h"

namespace bandloom::detail {

struct SpmmProblem {
  uint64_t pattern;  ///< the `id` of w, whose zeros decide a plan
  InlineLayout x;
  InlineLayout y;
  EpilogueForm epilogue;
  SpmmStrategy strategy;

  /// Throws Error for bad arguments.
  SpmmProblem(const SparseStorage& w, InlineLayout input, InlineLayout output,
              const EpilogueView& values, SpmmStrategy wanted);
  bool operator==(const SpmmProblem&) const = default;
};

inline auto fields_of(const SpmmProblem& problem) {
  return std::tie(problem.pattern, problem.x, problem.y, problem.epilogue, problem.strategy);
}

}  // namespace bandloom::detail
