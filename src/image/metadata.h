// What a picture file holds beside its pixels.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "image/format.h"
#include "image/georeference.h"

namespace bandloom::image {

using Bytes = std::vector<uint8_t>;
/// Each says what was lost.
using Warnings = std::vector<std::string>;

inline constexpr double kCentimetresPerInch = 2.54;
inline constexpr double kMetresPerInch = 0.0254;

/// Pixels per inch; or, without a unit, just their proportions.
struct Density {
  double x = 1;
  double y = 1;
  bool has_unit = true;
};

/// A chunk or a segment that only its own format has a place for.
struct Extra {
  Format format;
  std::string kind;
  Bytes data;
  /// For a warning. Empty if its loss changes nothing.
  std::string meaning;
  /// Without it, the picture would be shown in other colours.
  bool sets_colours = false;
};

struct Metadata {
  Bytes icc_profile;
  /// From its TIFF header on.
  Bytes exif;
  std::string xmp;
  std::optional<Density> density;
  std::vector<Extra> extras;
  Georeference geo;
  /// EXIF's or XMP's, if the file has one. The pixels are turned, so that the output needs none.
  std::optional<int> orientation;
  /// Of a TIFF's integers that are signed or have 32 bits. Those of 8 and 16 bits flow as unsigned
  /// ones, shifted by half their range, and those of 32 as floats of the same value.
  std::optional<DType> sample_type;

  /// Takes what the file's own fields do not say from the EXIF data, with or without JPEG's prefix.
  void adopt_exif(Bytes data);
  /// For the upright picture at another size. The density grows with it, so a print keeps its size.
  /// `result` is the centre of `uncut`.
  void update(pipeline::Size upright, pipeline::Size uncut, pipeline::Size result,
              Warnings& warnings);
  /// Drops what `format` cannot hold with a picture of so many colours.
  void fit(Format format, int64_t colours, Warnings& warnings);
  void strip(Warnings& warnings);
  /// Turns a camera's mark of Adobe RGB into a profile, which outlasts the EXIF data.
  void spell_out_colour_space();
  /// Keeps only the colour space, the density and the nodata value.
  void strip_private();
};

}  // namespace bandloom::image
