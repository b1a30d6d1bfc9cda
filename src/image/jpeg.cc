#include <array>
#include <cstdio>
#include <cstdlib>
#include <string_view>

// libjpeg's headers need <cstdio> first, and this order.
#include <jpeglib.h>

#include <jerror.h>

#include "core/checks.h"
#include "core/element.h"
#include "image/codecs.h"

namespace bandloom::image {
namespace {

// From this quality on, halving the colour's resolution would be the largest loss.
constexpr int kFullChromaQuality = 90;

[[noreturn]] void throw_error(j_common_ptr codec) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  codec->err->format_message(codec, message.data());
  detail::fail("JPEG: ", message.data());
}

// libjpeg only warns of these, and makes up the missing pixels. Its other warnings are about
// oddities that cameras really write.
void throw_if_pixels_are_lost(j_common_ptr codec, int level) {
  const int code = codec->err->msg_code;
  if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER ||
                    code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC)) {
    throw_error(codec);
  }
}

template <class Codec>
struct Session {
  jpeg_error_mgr errors{};
  Codec codec{};

  Session() {
    codec.err = jpeg_std_error(&errors);
    errors.error_exit = throw_error;
    errors.emit_message = throw_if_pixels_are_lost;
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { jpeg_destroy(reinterpret_cast<j_common_ptr>(&codec)); }
};

int read_orientation(const jpeg_decompress_struct& codec) {
  constexpr std::string_view kPrefix("Exif\0\0", 6);
  for (const auto* marker = codec.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (marker->marker == JPEG_APP0 + 1 && data.starts_with(kPrefix)) {
      return exif_orientation(std::span(marker->data, data.size()).subspan(kPrefix.size()));
    }
  }
  return 1;
}

Bytes read_profile(jpeg_decompress_struct& codec) {
  JOCTET* data = nullptr;
  unsigned size = 0;
  if (jpeg_read_icc_profile(&codec, &data, &size) == 0) return {};
  Bytes profile(data, data + size);
  std::free(data);
  return profile;
}

// Adobe's convention, which every program follows, stores 255 for no ink.
void cmyk_to_rgb(const uint8_t* cmyk, uint8_t* rgb, int64_t pixels) {
  for (int64_t x = 0; x < pixels; ++x, cmyk += 4) {
    for (int c = 0; c < 3; ++c) *rgb++ = static_cast<uint8_t>((cmyk[c] * cmyk[3] + 127) / 255);
  }
}

template <class T>
void flatten_on_white(const Image& image, int64_t y, uint8_t* levels) {
  const auto white = static_cast<float>(detail::full_scale(image.layout.dtype));
  const int64_t colours = image.channels() - (image.has_alpha() ? 1 : 0);
  const auto* pixel = reinterpret_cast<const T*>(image.row(y));
  for (int64_t x = 0; x < image.width(); ++x, pixel += image.channels()) {
    const float opacity = image.has_alpha() ? static_cast<float>(pixel[colours]) / white : 1;
    for (int64_t c = 0; c < colours; ++c) {
      const float shade = 1 - static_cast<float>(pixel[c]) / white;
      *levels++ = static_cast<uint8_t>(255.5F - 255 * opacity * shade);
    }
  }
}

}  // namespace

Image read_jpeg(std::FILE* file) {
  Session<jpeg_decompress_struct> session;
  jpeg_decompress_struct& codec = session.codec;
  jpeg_create_decompress(&codec);
  jpeg_stdio_src(&codec, file);
  for (const int marker : {JPEG_APP0 + 1, JPEG_APP0 + 2}) jpeg_save_markers(&codec, marker, 0xFFFF);
  jpeg_read_header(&codec, TRUE);

  const bool inks = codec.out_color_space == JCS_CMYK;
  if (!inks && codec.num_components != 1) codec.out_color_space = JCS_RGB;
  Image image(codec.image_height, codec.image_width, codec.num_components == 1 ? 1 : 3, DType::u8);
  image.orientation = read_orientation(codec);
  // A profile of inks does not describe the RGB made from them.
  if (!inks) image.colour_space.icc_profile = read_profile(codec);

  jpeg_start_decompress(&codec);
  Bytes cmyk(inks ? 4 * image.width() : 0);
  for (int64_t y = 0; y < image.height(); ++y) {
    JSAMPROW row = inks ? cmyk.data() : image.row(y);
    jpeg_read_scanlines(&codec, &row, 1);
    if (inks) cmyk_to_rgb(row, image.row(y), image.width());
  }
  return image;
}

void write_jpeg(const Image& image, std::FILE* file, int quality) {
  Session<jpeg_compress_struct> session;
  jpeg_compress_struct& codec = session.codec;
  jpeg_create_compress(&codec);
  jpeg_stdio_dest(&codec, file);
  codec.image_width = static_cast<JDIMENSION>(image.width());
  codec.image_height = static_cast<JDIMENSION>(image.height());
  codec.input_components = image.channels() < 3 ? 1 : 3;
  codec.in_color_space = image.channels() < 3 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&codec);
  jpeg_set_quality(&codec, quality, TRUE);
  if (quality >= kFullChromaQuality)
    codec.comp_info->h_samp_factor = codec.comp_info->v_samp_factor = 1;

  jpeg_start_compress(&codec, TRUE);
  if (const Bytes& profile = image.colour_space.icc_profile; !profile.empty()) {
    jpeg_write_icc_profile(&codec, profile.data(), static_cast<unsigned>(profile.size()));
  }
  const bool deep = image.layout.dtype == DType::u16;
  Bytes levels(deep || image.has_alpha() ? image.width() * codec.input_components : 0);
  for (int64_t y = 0; y < image.height(); ++y) {
    JSAMPROW row = levels.empty() ? image.row(y) : levels.data();
    if (!levels.empty())
      (deep ? flatten_on_white<uint16_t> : flatten_on_white<uint8_t>)(image, y, row);
    jpeg_write_scanlines(&codec, &row, 1);
  }
  jpeg_finish_compress(&codec);
}

}  // namespace bandloom::image
