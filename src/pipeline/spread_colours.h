#pragma once

#include "pipeline/rows.h"

namespace bandloom::pipeline {

/// The blur then reaches as far as the built-in models look.
inline constexpr double kSpreadSigma = 2.5;
/// A nearly transparent pixel often has a colour that rounding made up. It yields to neighbours
/// that are over 1 / kSpreadTrust times as opaque.
inline constexpr float kSpreadTrust = 0.05F;

/// Gives the transparent pixels of an f32 picture the colours of the visible ones near them. A
/// model would otherwise sharpen the edge to a hidden colour, and leave a fringe.
Source with_spread_colours(Source source, int max_workers);

}  // namespace bandloom::pipeline
