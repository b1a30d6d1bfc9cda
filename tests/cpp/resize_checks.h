// Every tensor and workspace here lies against a guard page, before it or after it in turn.
#pragma once

#include <cmath>
#include <utility>

#include "core/element.h"
#include "resize_reference.h"

namespace bandloom::test {

// A problem with random input, which has been run.
struct Solved {
  Problem problem;
  ResizePlan plan;
  Tensor input;
  Tensor output;

  Solved(Problem given, Random& random, bool with_nan = false)
      : problem(std::move(given)),
        plan(problem.plan()),
        input(problem.input, random.one_in(2)),
        output(problem.output, random.one_in(2)) {
    input.randomise(random);
    if (with_nan) {
      for_each_element(input.view(), [&](std::byte* at) {
        if (random.one_in(200)) detail::store_element(NAN, at, problem.input.dtype);
      });
    }
    const Guarded workspace(plan.workspace_size(), random.one_in(2));
    plan.run(input.view(), output.view(), workspace.span());
  }

  ::testing::AssertionResult is_right() const {
    if (!output.gaps_are_untouched()) {
      return ::testing::AssertionFailure() << "wrote into a gap: " << problem.describe();
    }
    return matches_reference(problem, input.view(), output.view());
  }
};

Problem sized(DType dtype, const Dims& shape, const Dims& size, Filter filter, bool channels_last);

/// A random region has the bits of the whole, from a copy of just its input region.
::testing::AssertionResult has_a_region_like_the_whole(const Solved& whole, Random& random);
/// Likewise a cursor, unless the problem resizes planes.
::testing::AssertionResult has_a_cursor_like_the_whole(const Solved& whole, Random& random);

}  // namespace bandloom::test
