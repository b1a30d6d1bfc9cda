#pragma once

#include "ops/preprocess.h"

namespace bandloom::detail {

/// Once an image lies on its canvas in `batch`, fills what it leaves of that, and flips it.
void finish_canvas(const PreprocessProblem& problem, int64_t index, void* batch);

}  // namespace bandloom::detail
