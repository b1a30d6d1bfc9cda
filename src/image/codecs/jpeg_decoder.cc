#include <algorithm>
#include <cstdlib>

#include "image/codecs/codecs.h"
#include "image/codecs/jpeg_session.h"
#include "image/exif.h"
#include "image/xmp.h"
#include "pipeline/damage.h"

namespace bandloom::image {
namespace {

constexpr int kProfileMarker = JPEG_APP0 + 2;
constexpr int kCredentialsMarker = JPEG_APP0 + 11;

// Whether something of worth follows the end marker, such as a Motion Photo's video. The pixels
// begin at `start`, and that marker cannot occur inside them.
bool has_trailer(std::FILE* file, int64_t start) {
  // Less is padding, or a phone's own notes.
  constexpr int64_t kLeastBytes = 4096;
  constexpr std::string_view kEnd = "\xFF\xD9";
  const int64_t resume = ftello(file);
  const int64_t size = formats::file_size(file);
  const auto bytes_at = [&](int64_t at, int64_t count) {
    std::string bytes(std::clamp<int64_t>(size - at, 0, count), '\0');
    formats::read_at(file, at, bytes.data(), std::ssize(bytes));
    return bytes;
  };
  bool has_one = false;
  constexpr int64_t kPiece = 1 << 16;
  for (int64_t at = bytes_at(size - 2, 2) == kEnd ? size : start; at < size; at += kPiece) {
    const size_t found = bytes_at(at, kPiece + 1).find(kEnd);
    if (found == std::string::npos) continue;
    const std::string rest = bytes_at(at + static_cast<int64_t>(found) + 2, kLeastBytes);
    has_one = rest.find("ftyp") != std::string::npos ||
              (std::ssize(rest) == kLeastBytes && rest.find_first_not_of(rest[0]) != rest.npos);
    break;
  }
  if (fseeko(file, resume, SEEK_SET) != 0) formats::fail_with_errno();
  return has_one;
}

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
    for (const int marker :
         {kExifMarker, kProfileMarker, kCredentialsMarker, kIptcMarker, JPEG_COM}) {
      jpeg_save_markers(&codec, marker, 0xFFFF);
    }
    jpeg_read_header(&codec, TRUE);
    session_.may_lack_end = jpeg_has_multiple_scans(&codec) == 0 && codec.arith_code == 0;
    const bool has_inks = codec.out_color_space == JCS_CMYK;
    if (!has_inks && codec.num_components != 1) codec.out_color_space = JCS_RGB;
    shape = {{codec.image_height, codec.image_width}, codec.num_components == 1 ? 1 : 3, DType::u8};
    // A table that comes only with a later scan is not read yet.
    if (const auto slot = static_cast<unsigned>(codec.comp_info[0].quant_tbl_no);
        slot < NUM_QUANT_TBLS && codec.quant_tbl_ptrs[slot] != nullptr) {
      coarseness = pipeline::coarseness_of_table(codec.quant_tbl_ptrs[slot]->quantval);
    }

    const Density density{static_cast<double>(codec.X_density),
                          static_cast<double>(codec.Y_density), false};
    if (codec.density_unit != 0 && density.x * density.y > 0) {
      const double factor = codec.density_unit == 2 ? kCentimetresPerInch : 1;
      metadata.density = {factor * density.x, factor * density.y};
    }
    for (const auto* marker = codec.marker_list; marker != nullptr; marker = marker->next)
      keep(*marker);
    if (lists_attachments(metadata.xmp)) {
      leave_out(
          "what is attached to the picture, such as a Motion Photo's video or an HDR gain "
          "map, is left out");
    }
    const int64_t start = ftello(file) - static_cast<int64_t>(codec.src->bytes_in_buffer);
    if (!has_more && !has_previews_ && has_trailer(file, start)) {
      leave_out("what follows the picture, such as a Motion Photo's video, is left out");
    }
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
      warn_once("its extended XMP data is left out");
    } else if (marker.marker == kCredentialsMarker && text.starts_with("JP")) {
      warn_once(kCredentialsWarning);
    } else if (text.starts_with("MPF")) {
      warn_once("its further pictures, such as a preview or an HDR gain map, are left out");
      has_previews_ = data.size() > 4 && lists_only_previews(std::span(data).subspan(4));
      has_more = !has_previews_;
    }
  }

  void warn_once(std::string_view warning) {
    if (std::ranges::count(warnings, warning) == 0) warnings.emplace_back(warning);
  }

  JpegSession<jpeg_decompress_struct> session_;
  Bytes inks_;
  bool has_previews_ = false;
};

}  // namespace

std::unique_ptr<Decoder> jpeg_decoder(std::FILE* file) {
  return std::make_unique<JpegDecoder>(file);
}

}  // namespace bandloom::image
