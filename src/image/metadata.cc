#include "image/metadata.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "core/checks.h"
#include "image/colour_profiles.h"
#include "image/exif.h"
#include "image/xmp.h"

namespace bandloom::image {
namespace {

using namespace std::string_view_literals;

// A JPEG segment has 65533 bytes, with the name of what is in it; a profile may take 255.
constexpr size_t kMostJpegExif = 65533 - 6;
constexpr size_t kMostJpegXmp = 65533 - 29;
constexpr size_t kMostJpegProfile = size_t{255} * (65533 - 14);

std::string_view as_text(const Bytes& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

void update_xmp(std::string& xmp, pipeline::Size before, pipeline::Size uncut,
                pipeline::Size after) {
  forget_attachments(xmp);
  set_xmp_number(xmp, kXmpTiff, "Orientation", "1");
  set_xmp_number(xmp, kXmpTiff, "ImageWidth", std::to_string(after.width));
  set_xmp_number(xmp, kXmpTiff, "ImageLength", std::to_string(after.height));
  set_xmp_number(xmp, kXmpExif, "PixelXDimension", std::to_string(after.width));
  set_xmp_number(xmp, kXmpExif, "PixelYDimension", std::to_string(after.height));
  const auto rescale = [&](const char* name, int64_t pipeline::Size::* side, int64_t added) {
    if (const std::optional<int> pixels = xmp_integer(xmp, kXmpPanorama, name)) {
      const int64_t scaled = (*pixels * uncut.*side + before.*side / 2) / before.*side;
      set_xmp_number(xmp, kXmpPanorama, name, std::to_string(scaled + added));
    }
  };
  rescale("FullPanoWidthPixels", &pipeline::Size::width, 0);
  rescale("CroppedAreaImageWidthPixels", &pipeline::Size::width, after.width - uncut.width);
  rescale("CroppedAreaLeftPixels", &pipeline::Size::width, (uncut.width - after.width) / 2);
  rescale("FullPanoHeightPixels", &pipeline::Size::height, 0);
  rescale("CroppedAreaImageHeightPixels", &pipeline::Size::height, after.height - uncut.height);
  rescale("CroppedAreaTopPixels", &pipeline::Size::height, (uncut.height - after.height) / 2);
}

void put_big_endian(Bytes& bytes, size_t at, uint32_t value) {
  for (int shift = 24; shift >= 0; shift -= 8) bytes[at++] = static_cast<uint8_t>(value >> shift);
}

// Its resource of 16 bytes has each side's DPI in 16.16 bits, followed by units for display.
void set_photoshop_density(Bytes& resources, const Density& density) {
  constexpr std::string_view kHead = "8BIM\x03\xED\0\0\0\0\0\x10"sv;
  const size_t found = as_text(resources).find(kHead);
  if (found == std::string_view::npos || resources.size() - found < kHead.size() + 16) return;
  const auto fixed = [](double dpi) { return std::lround(std::min(dpi, 32767.0) * 65536); };
  put_big_endian(resources, found + kHead.size(), fixed(density.x));
  put_big_endian(resources, found + kHead.size() + 8, fixed(density.y));
}

// PNG is strict about the length in a profile's first four bytes. False if it is beyond repair.
bool fit_length(Bytes& profile) {
  constexpr size_t kLeastBytes = 132;
  constexpr size_t kVersionAt = 8;
  size_t length = 0;
  for (size_t i = 0; i < 4 && i < profile.size(); ++i) length = length << 8 | profile[i];
  if (length < kLeastBytes || length > profile.size()) return false;
  if (profile[kVersionAt] >= 4) length += -length % 4;
  profile.resize(length);
  put_big_endian(profile, 0, length);
  return true;
}

}  // namespace

void Metadata::adopt_exif(Bytes data) {
  constexpr std::string_view kPrefix = "Exif\0\0"sv;
  if (as_text(data).starts_with(kPrefix)) data.erase(data.begin(), data.begin() + kPrefix.size());
  exif = std::move(data);
  orientation = exif_orientation(exif);
  if (!density) density = exif_density(exif);
}

void Metadata::update(pipeline::Size upright, pipeline::Size uncut, pipeline::Size result,
                      Warnings& warnings) {
  if (density) {
    if (orientation >= 5) std::swap(density->x, density->y);
    density->x *= static_cast<double>(uncut.width) / static_cast<double>(upright.width);
    density->y *= static_cast<double>(uncut.height) / static_cast<double>(upright.height);
  }
  update_exif(exif, upright, uncut, result, density);
  update_xmp(xmp, upright, uncut, result);
  const std::string moved = orientation.value_or(1) != 1 ? "turned"
                            : uncut != result            ? "cropped"
                                                         : "";
  if (has_regions(xmp) && !moved.empty()) {
    warnings.push_back("its tagged faces and regions are left out, since the picture is " + moved);
    forget_regions(xmp);
  } else if (has_regions(xmp)) {
    // Regions are fractions of the picture, and count only while it has this size.
    set_xmp_number(xmp, kXmpDimensions, "w", std::to_string(result.width));
    set_xmp_number(xmp, kXmpDimensions, "h", std::to_string(result.height));
  }
  if (geo.places_pixels() && !moved.empty()) {
    warnings.push_back("its georeference is left out, since the picture is " + moved);
    geo = {.nodata = geo.nodata};
  }
  geo.rescale(upright, result);
  orientation.reset();
  if (!density || !density->has_unit) return;
  set_xmp_number(xmp, kXmpTiff, "XResolution",
                 detail::concat(std::llround(100 * density->x), "/100"));
  set_xmp_number(xmp, kXmpTiff, "YResolution",
                 detail::concat(std::llround(100 * density->y), "/100"));
  set_xmp_number(xmp, kXmpTiff, "ResolutionUnit", "2");
  for (Extra& extra : extras) {
    if (extra.kind == "APP13") set_photoshop_density(extra.data, *density);
  }
}

void Metadata::fit(Format format, int64_t colours, Warnings& warnings) {
  const auto lose = [&](std::string_view what) {
    const std::string warning = detail::concat(traits_of(format).name, " has no place for ", what);
    if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
  };
  std::erase_if(extras, [&](const Extra& extra) {
    if (extra.format != format && !extra.meaning.empty()) lose(extra.meaning);
    return extra.format != format;
  });
  // A profile's header names the colours that it describes. WebP stores grey as RGB.
  constexpr size_t kColourSpaceAt = 16;
  const bool is_grey = colours == 1 && format != Format::webp;
  if (icc_profile.size() > kColourSpaceAt && (format == Format::png || format == Format::webp) &&
      !as_text(icc_profile).substr(kColourSpaceAt).starts_with(is_grey ? "GRAY" : "RGB ")) {
    lose("an ICC profile of other channels than its own");
    icc_profile.clear();
  }
  if (format == Format::png && !icc_profile.empty() && !fit_length(icc_profile)) {
    lose("a damaged ICC profile");
    icc_profile.clear();
  }
  if (format != Format::jpeg && icc_profile.empty() && exif_says_adobe_rgb(exif)) {
    lose("the camera's mark of Adobe RGB, so colours may shift");
  }
  if (format == Format::tiff && has_fields_that_tiff_drops(exif)) {
    lose("some fields of EXIF's main directory, such as a rating or keywords");
  }
  if (format != Format::tiff) {
    if (geo.places_pixels()) lose("the georeference");
    if (!geo.nodata.empty()) lose("the nodata value");
    if (sample_type == DType::i8 || sample_type == DType::i16) {
      lose("signed samples, so they are shifted up by half their range");
    }
  }
  if (format == Format::webp && density && density->has_unit && !exif_density(exif))
    lose("the DPI");
  if (format != Format::jpeg) return;
  const auto limit = [&](auto& data, size_t most, std::string_view what) {
    if (data.size() <= most) return;
    lose(what);
    data.clear();
  };
  limit(exif, kMostJpegExif, "EXIF data of over 64 KiB");
  limit(xmp, kMostJpegXmp, "XMP data of over 64 KiB");
  limit(icc_profile, kMostJpegProfile, "an ICC profile of 16 MiB");
}

void Metadata::strip(Warnings& warnings) {
  // A profile has its name in ASCII or in UTF-16.
  const std::string_view profile = as_text(icc_profile);
  if (!profile.empty() && profile.find("sRGB") == profile.npos &&
      profile.find("s\0R\0G\0B"sv) == profile.npos) {
    warnings.emplace_back("the ICC profile that was stripped is not sRGB, so colours may shift");
  }
  if (std::ranges::any_of(extras, &Extra::sets_colours) ||
      (profile.empty() && exif_says_adobe_rgb(exif))) {
    warnings.emplace_back("the colour space that was stripped is not sRGB, so colours may shift");
  }
  if (geo.places_pixels() || !geo.nodata.empty()) {
    warnings.emplace_back("the georeference and any nodata value were stripped");
  }
  const std::optional<DType> kept = sample_type;
  *this = {};
  sample_type = kept;
}

void Metadata::spell_out_colour_space() {
  if (icc_profile.empty() && exif_says_adobe_rgb(exif)) icc_profile = adobe_rgb_profile();
}

void Metadata::strip_private() {
  spell_out_colour_space();
  exif.clear();
  xmp.clear();
  geo = {.nodata = geo.nodata};
  std::erase_if(extras, [](const Extra& extra) {
    return extra.format != Format::png || extra.kind.ends_with("Xt");
  });
}

}  // namespace bandloom::image
