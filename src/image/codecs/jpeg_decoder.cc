#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "image/codecs/codecs.h"
#include "image/codecs/jpeg_session.h"
#include "image/codecs/jpeg_source.h"
#include "image/colour_profiles.h"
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
  JpegDecoder(std::FILE* file, const DecodeOptions& options) : source_(file) {
    jpeg_decompress_struct& codec = session_.codec;
    jpeg_create_decompress(&codec);
    codec.src = &source_;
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
    Bytes described(profile, profile + size);
    std::free(profile);
    if (!has_inks) {
      metadata.icc_profile = std::move(described);
      return;
    }
    // A profile of inks does not describe the RGB made from them.
    if (options.manages_inks) from_inks_ = inks_to_srgb(described);
    if (!from_inks_) warnings.emplace_back(kInksWarning);
    inks_.resize(4 * shape.size.width);
  }

  // libjpeg has vector code only for powers of two.
  int shrink(double most) override {
    jpeg_decompress_struct& codec = session_.codec;
    codec.scale_num = 1;
    codec.scale_denom = most >= 8 ? 8 : most >= 4 ? 4 : most >= 2 ? 2 : 1;
    jpeg_calc_output_dimensions(&codec);
    shape.size = {codec.output_height, codec.output_width};
    return static_cast<int>(codec.scale_denom);
  }

  Region narrow(const Region& wanted) override {
    // libjpeg interpolates chroma as if the picture ended at the cut, and not at all in a sliver.
    constexpr int64_t kMargin = 4;
    constexpr int64_t kLeastWidth = 16;
    jpeg_decompress_struct& codec = session_.codec;
    start();
    const int64_t end = std::min(std::max(wanted[1].end + kMargin, kLeastWidth), shape.size.width);
    JDIMENSION left = std::max<int64_t>(std::min(wanted[1].begin - kMargin, end - kLeastWidth), 0);
    JDIMENSION width = end - left;
    jpeg_crop_scanline(&codec, &left, &width);
    if (wanted[0].begin > 0) jpeg_skip_scanlines(&codec, wanted[0].begin);
    shape.size = {wanted[0].size(), width};
    return {wanted[0], {left, left + width}};
  }

  void read(const View& rows) override {
    start();
    std::array<JSAMPROW, 16> lines{inks_.data()};
    auto* pixels = static_cast<uint8_t*>(rows.data);
    const int64_t stride = rows.layout.byte_strides[0];
    for (int64_t left = rows.layout.shape[0]; left > 0;) {
      const int64_t wanted = inks_.empty() ? std::min(left, std::ssize(lines)) : 1;
      for (int64_t i = 0; i < wanted && inks_.empty(); ++i) lines[i] = pixels + i * stride;
      const int64_t done = jpeg_read_scanlines(&session_.codec, lines.data(), wanted);
      if (done == 0) detail::fail("the file has fewer rows than it claims");
      if (!inks_.empty()) {
        from_inks_ ? from_inks_(inks_.data(), pixels, shape.size.width)
                   : cmyk_to_rgb(inks_.data(), pixels, shape.size.width);
      }
      pixels += done * stride;
      left -= done;
    }
  }

 private:
  void start() {
    if (!std::exchange(has_started_, true)) jpeg_start_decompress(&session_.codec);
  }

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

  JpegSource source_;
  JpegSession<jpeg_decompress_struct> session_;
  Bytes inks_;
  ColourChange from_inks_;
  bool has_started_ = false;
  bool has_previews_ = false;
};

}  // namespace

std::unique_ptr<Decoder> jpeg_decoder(std::FILE* file, const DecodeOptions& options) {
  return std::make_unique<JpegDecoder>(file, options);
}

}  // namespace bandloom::image
