// Random resize problems, and their results by plain loops in f64 with the same bands.
#pragma once

#include <string>

#include "support.h"

namespace bandloom::test {

struct Problem {
  Layout input;
  Layout output;
  ResizeOptions options;
  bool backward = false;

  ResizePlan plan() const;
  std::string describe() const;
};

Problem random_problem(Random& random);

/// Floats are held to half an ulp plus `(taps + 4) · 2⁻²⁴ · Σ|w|·|x|`, u8 to u8 to one level, and
/// Pillow's u8 to its exact bits. A NaN must reach no output that its taps do not.
::testing::AssertionResult matches_reference(const Problem& problem, const ConstView& input,
                                             const ConstView& output);

}  // namespace bandloom::test
