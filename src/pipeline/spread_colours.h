#pragma once

#include "pipeline/rows.h"

namespace bandloom::pipeline {

/// Gives the transparent pixels of an f32 picture the colours of the visible ones near them. A
/// model would otherwise sharpen the edge to a hidden colour, and leave a fringe.
Source with_spread_colours(Source source, int max_workers);

}  // namespace bandloom::pipeline
