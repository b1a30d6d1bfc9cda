#include "image/georeference.h"

#include <array>

namespace bandloom::image {
namespace {

// Keys are in fours, after a header of four: an id, a place, a count and a value.
bool counts_from_centres(const std::vector<uint16_t>& keys) {
  constexpr uint16_t kRasterType = 1025;
  constexpr uint16_t kPixelIsPoint = 2;
  for (size_t at = 4; at + 4 <= keys.size(); at += 4) {
    if (keys[at] == kRasterType) return keys[at + 1] == 0 && keys[at + 3] == kPixelIsPoint;
  }
  return false;
}

}  // namespace

void Georeference::rescale(pipeline::Size before, pipeline::Size after) {
  const std::array growth{static_cast<double>(after.width) / static_cast<double>(before.width),
                          static_cast<double>(after.height) / static_cast<double>(before.height)};
  const double corner = counts_from_centres(keys) ? 0.5 : 0;
  for (const size_t axis : {0, 1}) {
    if (axis < pixel_scale.size()) pixel_scale[axis] /= growth[axis];
    // A tiepoint is (column, row, 0, x, y, z).
    for (size_t at = axis; at < tiepoints.size(); at += 6) {
      tiepoints[at] = (tiepoints[at] + corner) * growth[axis] - corner;
    }
    // The matrix has 4 rows of 4, and multiplies (column, row, 0, 1).
    for (size_t row = 0; row + 4 <= transformation.size(); row += 4) {
      transformation[row + 3] += transformation[row + axis] * corner * (1 / growth[axis] - 1);
      transformation[row + axis] /= growth[axis];
    }
  }
}

}  // namespace bandloom::image
