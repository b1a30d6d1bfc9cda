#include <algorithm>
#include <cstdlib>

#include "image/codecs/codecs.h"
#include "image/codecs/jpeg_session.h"

namespace bandloom::image {
namespace {

constexpr int kProfileMarker = JPEG_APP0 + 2;

// Adobe's convention, which every program follows, stores 255 for no ink.
void cmyk_to_rgb(const uint8_t* cmyk, uint8_t* rgb, int64_t pixels) {
  for (int64_t x = 0; x < pixels; ++x, cmyk += 4) {
    for (int c = 0; c < 3; ++c) *rgb++ = static_cast<uint8_t>((cmyk[c] * cmyk[3] + 127) / 255);
  }
}

class JpegDecoder final : public Decoder {
 public:
  explicit JpegDecoder(std::FILE* file) {
    jpeg_decompress_struct& codec = session_.codec;
    jpeg_create_decompress(&codec);
    jpeg_stdio_src(&codec, file);
    for (const int marker : {kExifMarker, kProfileMarker, kIptcMarker, JPEG_COM}) {
      jpeg_save_markers(&codec, marker, 0xFFFF);
    }
    jpeg_read_header(&codec, TRUE);
    session_.may_lack_end = jpeg_has_multiple_scans(&codec) == 0 && codec.arith_code == 0;
    const bool has_inks = codec.out_color_space == JCS_CMYK;
    if (!has_inks && codec.num_components != 1) codec.out_color_space = JCS_RGB;
    shape = {{codec.image_height, codec.image_width}, codec.num_components == 1 ? 1 : 3, DType::u8};

    const Density density{static_cast<double>(codec.X_density),
                          static_cast<double>(codec.Y_density), false};
    if (codec.density_unit != 0 && density.x * density.y > 0) {
      const double factor = codec.density_unit == 2 ? kCentimetresPerInch : 1;
      metadata.density = {factor * density.x, factor * density.y};
    }
    for (const auto* marker = codec.marker_list; marker != nullptr; marker = marker->next)
      keep(*marker);
    if (!metadata.density && density.x != density.y && density.x * density.y > 0)
      metadata.density = density;

    JOCTET* profile = nullptr;
    unsigned size = 0;
    jpeg_read_icc_profile(&codec, &profile, &size);
    // A profile of inks does not describe the RGB made from them.
    if (!has_inks) metadata.icc_profile.assign(profile, profile + size);
    std::free(profile);
    if (!has_inks) return;
    warnings.emplace_back(kInksWarning);
    inks_.resize(4 * shape.size.width);
  }

  void read(const View& rows) override {
    jpeg_decompress_struct& codec = session_.codec;
    if (codec.output_scanline == 0) jpeg_start_decompress(&codec);
    for (int64_t y = 0; y < rows.layout.shape[0]; ++y) {
      auto* const pixels = pipeline::row_of<uint8_t>(rows, y);
      JSAMPROW row = inks_.empty() ? pixels : inks_.data();
      jpeg_read_scanlines(&codec, &row, 1);
      if (!inks_.empty()) cmyk_to_rgb(row, pixels, shape.size.width);
    }
  }

 private:
  void keep(const jpeg_marker_struct& marker) {
    const Bytes data(marker.data, marker.data + marker.data_length);
    const std::string_view text(reinterpret_cast<const char*>(marker.data), marker.data_length);
    if (marker.marker == JPEG_COM) {
      metadata.extras.push_back({Format::jpeg, "COM", data, "JPEG's comment"});
    } else if (marker.marker == kIptcMarker) {
      metadata.extras.push_back({Format::jpeg, "APP13", data, "JPEG's IPTC data"});
    } else if (text.starts_with(kJpegExifPrefix) && metadata.exif.empty()) {
      metadata.adopt_exif(data);
    } else if (text.starts_with(kJpegXmpPrefix)) {
      metadata.xmp = text.substr(kJpegXmpPrefix.size());
    } else if (text.starts_with("http://ns.adobe.com/xmp/extension/")) {
      const std::string warning = "its extended XMP data is left out";
      if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
    } else if (text.starts_with("MPF")) {
      warnings.emplace_back(
          "its further pictures, such as a preview or an HDR gain map, are left out");
    }
  }

  JpegSession<jpeg_decompress_struct> session_;
  Bytes inks_;
};

}  // namespace

std::unique_ptr<Decoder> jpeg_decoder(std::FILE* file) {
  return std::make_unique<JpegDecoder>(file);
}

}  // namespace bandloom::image
