// How alike two pictures are.
#pragma once

#include <cstdint>
#include <optional>

#include "pipeline/rows.h"

namespace bandloom::image {

struct Likeness {
  /// In dB; infinite for equal pictures.
  double psnr = 0;
  /// Of Wang et al. (2004), with their Gaussian window. Empty if a side is shorter than its 11.
  std::optional<double> ssim;
};

struct Comparison {
  Likeness rgb;
  /// BT.601 at studio range, not rounded, as papers on super-resolution report it.
  Likeness luma;
};

/// Leaves out `border` pixels on each side. A picture with alpha is seen on white. Throws Error if
/// the sizes differ.
Comparison compare(pipeline::Source a, pipeline::Source b, int64_t border);

}  // namespace bandloom::image
