// Where a GeoTIFF's pixels lie on the earth, and which value marks a pixel without data.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "pipeline/rows.h"

namespace bandloom::image {

/// Each is the field of that name in GeoTIFF 1.1, or GDAL's; empty if it is absent.
struct Georeference {
  std::vector<double> pixel_scale = {};
  std::vector<double> tiepoints = {};
  std::vector<double> transformation = {};
  std::vector<uint16_t> keys = {};
  std::vector<double> double_parameters = {};
  std::string text_parameters = {};
  std::string nodata = {};

  bool places_pixels() const {
    return !tiepoints.empty() || !transformation.empty() || !keys.empty();
  }
  /// The picture covers the same ground afterwards.
  void rescale(pipeline::Size before, pipeline::Size after);
};

}  // namespace bandloom::image
