#include "image/metadata.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "core/checks.h"
#include "image/exif.h"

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

// A property is an attribute or an element.
void set_xmp_number(std::string& xmp, const std::string& name, const std::string& value) {
  for (const std::string& opening : {name + "=\"", name + "='", '<' + name + '>'}) {
    const size_t found = xmp.find(opening);
    if (found == std::string::npos) continue;
    const size_t first = found + opening.size();
    xmp.replace(first, xmp.find_first_not_of("0123456789/", first) - first, value);
  }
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

void Metadata::update(pipeline::Size upright, pipeline::Size result) {
  if (density) {
    if (orientation >= 5) std::swap(density->x, density->y);
    density->x *= static_cast<double>(result.width) / static_cast<double>(upright.width);
    density->y *= static_cast<double>(result.height) / static_cast<double>(upright.height);
  }
  update_exif(exif, result, density);
  if (orientation != 1) set_xmp_number(xmp, "tiff:Orientation", "1");
  for (const char* name : {"exif:PixelXDimension", "tiff:ImageWidth"}) {
    set_xmp_number(xmp, name, std::to_string(result.width));
  }
  for (const char* name : {"exif:PixelYDimension", "tiff:ImageLength"}) {
    set_xmp_number(xmp, name, std::to_string(result.height));
  }
  orientation = 1;
  if (!density || !density->has_unit) return;
  set_xmp_number(xmp, "tiff:XResolution", detail::concat(std::llround(100 * density->x), "/100"));
  set_xmp_number(xmp, "tiff:YResolution", detail::concat(std::llround(100 * density->y), "/100"));
  set_xmp_number(xmp, "tiff:ResolutionUnit", "2");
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
  *this = {};
}

}  // namespace bandloom::image
