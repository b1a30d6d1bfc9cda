// EXIF data, which is a TIFF header and directories of fields. What is damaged counts as missing.
#pragma once

#include <cstdint>
#include <cstdio>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "image/metadata.h"

namespace bandloom::image {

int exif_orientation(std::span<const uint8_t> exif);
std::optional<Density> exif_density(std::span<const uint8_t> exif);

/// For an upright picture of this size. It edits in place, because makers' notes hold offsets that
/// nobody else can follow.
void update_exif(Bytes& exif, pipeline::Size size, const std::optional<Density>& density);

/// A TIFF file has the same fields among its own. Empty if it has none.
Bytes exif_of_tiff(std::FILE* file);

/// The other way round, for a little-endian file.
struct TiffExif {
  std::map<uint16_t, std::string> texts;
  /// To be written at the offset that was given.
  Bytes directories;
  /// The tags that point to them, with their offsets.
  std::map<uint16_t, uint32_t> pointers;
};
TiffExif exif_for_tiff(std::span<const uint8_t> exif, uint32_t offset);

}  // namespace bandloom::image
