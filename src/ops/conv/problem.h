// What a convolution means.
#pragma once

#include "ops/conv/geometry.h"
#include "ops/epilogue.h"

namespace bandloom::detail {

struct ConvProblem {
  InlineLayout input;
  DType weight_type;
  Shape weight_shape;
  InlineLayout output;
  ConvSettings settings;
  EpilogueForm epilogue;

  /// Throws Error for bad arguments. The weight's strides do not count, since it is packed.
  ConvProblem(InlineLayout x, const InlineLayout& weight, InlineLayout out,
              const ConvSettings& options, const EpilogueView& values);
  bool operator==(const ConvProblem&) const = default;
};

inline auto fields_of(const ConvProblem& problem) {
  return std::tie(problem.input, problem.weight_type, problem.weight_shape, problem.output,
                  problem.settings, problem.epilogue);
}

}  // namespace bandloom::detail
