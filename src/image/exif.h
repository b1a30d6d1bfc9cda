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

std::optional<int> exif_orientation(std::span<const uint8_t> exif);
std::optional<Density> exif_density(std::span<const uint8_t> exif);
/// Cameras say so with the interoperability index R03, and store no profile.
bool exif_says_adobe_rgb(std::span<const uint8_t> exif);
void mark_as_srgb(Bytes& exif);
/// Of the index of a JPEG's further pictures, which has EXIF's form.
bool lists_only_previews(std::span<const uint8_t> index);

/// For a picture that is turned upright, and resized to `uncut`, and cut to its centre of `size`.
/// It edits in place, because makers' notes hold offsets that nobody else can follow.
void update_exif(Bytes& exif, pipeline::Size upright, pipeline::Size uncut, pipeline::Size size,
                 const std::optional<Density>& density);

/// A TIFF file has the same fields among its own. Empty if it has none.
Bytes exif_of_tiff(std::FILE* file);

/// Whether that, or `exif_for_tiff`, leaves out a field that someone has filled in.
bool has_fields_that_tiff_drops(std::FILE* file);
bool has_fields_that_tiff_drops(std::span<const uint8_t> exif);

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
