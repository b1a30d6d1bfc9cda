#include "image/codecs/tiff_geography.h"

#include <algorithm>

namespace bandloom::image {
namespace {

constexpr uint32_t kPixelScaleTag = 33550;
constexpr uint32_t kTiepointsTag = 33922;
constexpr uint32_t kTransformationTag = 34264;
constexpr uint32_t kGeoKeysTag = 34735;
constexpr uint32_t kGeoDoublesTag = 34736;
constexpr uint32_t kGeoTextTag = 34737;
constexpr uint32_t kGdalMetadataTag = 42112;
constexpr uint32_t kNodataTag = 42113;
constexpr uint32_t kPolynomialsTag = 50844;

// libtiff describes a field that it does not know as the file has it, with a count of 32 bits.
template <class T>
std::vector<T> values_of(const TiffSession& tiff, uint32_t tag, TIFFDataType type) {
  const TIFFField* const field = TIFFFindField(tiff.get(), tag, type);
  uint32_t count = 0;
  const T* values = nullptr;
  if (field == nullptr || TIFFFieldSetGetCountSize(field) != 4 ||
      TIFFFieldSetGetSize(field) != sizeof(T) ||
      TIFFGetField(tiff.get(), tag, &count, &values) != 1) {
    return {};
  }
  return {values, values + count};
}

std::string text_in(const TiffSession& tiff, uint32_t tag) {
  const std::vector<char> letters = values_of<char>(tiff, tag, TIFF_ASCII);
  return {letters.begin(), std::ranges::find(letters, '\0')};
}

template <class T>
void set_values(TiffSession& tiff, uint32_t tag, TIFFDataType type, const T* values, size_t count) {
  if (count == 0) return;
  // libtiff keeps the pointer to the name, and never writes through it.
  const TIFFFieldInfo info{
      tag, TIFF_VARIABLE2, TIFF_VARIABLE2, type, FIELD_CUSTOM, 1, 1, const_cast<char*>("GeoTIFF")};
  tiff.check(TIFFMergeFieldInfo(tiff.get(), &info, 1) == 0);
  tiff.set(tag, static_cast<uint32_t>(count), values);
}

}  // namespace

Georeference read_georeference(const TiffSession& tiff, Warnings& warnings) {
  if (!text_in(tiff, kGdalMetadataTag).empty()) {
    warnings.emplace_back("its GDAL metadata, such as statistics, scales and offsets, is left out");
  }
  if (!values_of<double>(tiff, kPolynomialsTag, TIFF_DOUBLE).empty()) {
    warnings.emplace_back("its georeference by rational polynomials is left out");
  }
  return {values_of<double>(tiff, kPixelScaleTag, TIFF_DOUBLE),
          values_of<double>(tiff, kTiepointsTag, TIFF_DOUBLE),
          values_of<double>(tiff, kTransformationTag, TIFF_DOUBLE),
          values_of<uint16_t>(tiff, kGeoKeysTag, TIFF_SHORT),
          values_of<double>(tiff, kGeoDoublesTag, TIFF_DOUBLE),
          text_in(tiff, kGeoTextTag),
          text_in(tiff, kNodataTag)};
}

void write_georeference(TiffSession& tiff, const Georeference& geo) {
  const auto set_doubles = [&](uint32_t tag, const std::vector<double>& values) {
    set_values(tiff, tag, TIFF_DOUBLE, values.data(), values.size());
  };
  const auto set_text = [&](uint32_t tag, const std::string& text) {
    if (!text.empty()) set_values(tiff, tag, TIFF_ASCII, text.c_str(), text.size() + 1);
  };
  set_doubles(kPixelScaleTag, geo.pixel_scale);
  set_doubles(kTiepointsTag, geo.tiepoints);
  set_doubles(kTransformationTag, geo.transformation);
  set_values(tiff, kGeoKeysTag, TIFF_SHORT, geo.keys.data(), geo.keys.size());
  set_doubles(kGeoDoublesTag, geo.double_parameters);
  set_text(kGeoTextTag, geo.text_parameters);
  set_text(kNodataTag, geo.nodata);
}

}  // namespace bandloom::image
