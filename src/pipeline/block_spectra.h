// The cosine transforms of some of a picture's 8x8 blocks of luma, as JPEG makes them.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "pipeline/rows.h"

namespace bandloom::pipeline {

inline constexpr int kBlockSide = 8;

/// Row by row, and orthonormal, in levels from 0 to 255.
using Spectrum = std::array<float, size_t{kBlockSide} * kBlockSide>;

struct Spectra {
  std::vector<Spectrum> all;
  /// Those of blocks with next to no pure black or white.
  std::vector<Spectrum> unclipped;
};

/// Evenly spaced strips of luma. Each is two blocks high, and so holds a row of blocks of any grid.
class LumaStrips {
 public:
  /// Of (H, W, C).
  explicit LumaStrips(const ConstView& picture);

  /// The place, within the first block, of the grid whose edges show most.
  Size likeliest_origin() const;
  Spectra spectra(Size origin) const;

 private:
  const float* row(int64_t strip, int64_t y) const;

  int64_t width_;
  int64_t count_;
  std::vector<float> luma_;
};

}  // namespace bandloom::pipeline
