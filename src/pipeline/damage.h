// How damaged a picture is, on the scale that the restoring models were trained with.
//
// *Coarseness* is the size of JPEG's quantisation steps for luma, relative to those of quality 50.
#pragma once

#include <cstdint>
#include <span>

#include "pipeline/rows.h"

namespace bandloom::pipeline {

/// Of a quantisation table, row by row.
double coarseness_of_table(std::span<const uint16_t, 64> steps);
/// Of libjpeg's quality, from 1 to 100.
double coarseness_of_quality(double quality);

/// In whole hundredths. `coarseness` is what the picture's file says, or else 0. A source that is
/// not in memory is judged by its top, and replaced by one that gives those rows again.
double estimated_strength(Source& source, double coarseness);

}  // namespace bandloom::pipeline
