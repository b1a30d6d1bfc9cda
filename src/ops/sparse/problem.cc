#include "ops/sparse/problem.h"

#include <utility>

#include "core/checks.h"

namespace bandloom::detail {

SpmmProblem::SpmmProblem(const SparseStorage& w, InlineLayout input, InlineLayout output,
                         const EpilogueView& values, SpmmStrategy wanted)
    : pattern(w.id), x(std::move(input)), y(std::move(output)), strategy(wanted) {
  check_layout(x, "x");
  if (!is_narrow_float(x.dtype)) {
    fail<TypeError>("x has type ", x.dtype, "; it must be float32, float16 or bfloat16");
  }
  if (x.rank() != 2 || x.shape[0] != w.columns) {
    fail("w has shape ", Dims{w.rows, w.columns}, " and x has shape ", x.shape, "; x must be (",
         w.columns, ", N)");
  }
  check_matches(y, y.dtype, {w.rows, x.shape[1]}, "out");
  epilogue = check_product({"x", "w", x.dtype, x.dtype, y.dtype, w.rows, w.columns}, values);
  if (strategy > SpmmStrategy::dense_tiles) {
    fail("strategy is unknown: ", static_cast<int>(strategy));
  }
}

}  // namespace bandloom::detail
