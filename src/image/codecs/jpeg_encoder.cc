#include <algorithm>
#include <cmath>

#include "image/codecs/codecs.h"
#include "image/codecs/jpeg_session.h"

namespace bandloom::image {
namespace {

// From this quality on, halving the colour's resolution would be the largest loss.
constexpr int kFullChromaQuality = 90;

class JpegEncoder final : public Encoder {
 public:
  JpegEncoder(const Encoding& encoding, Warnings& warnings)
      : shape_(encoding.shape),
        warnings_(warnings),
        flattened_(shape_.has_alpha() ? shape_.size.width * shape_.colours() : 0) {
    jpeg_compress_struct& codec = session_.codec;
    const Metadata& metadata = encoding.metadata;
    jpeg_create_compress(&codec);
    jpeg_stdio_dest(&codec, encoding.file);
    codec.image_width = shape_.size.width;
    codec.image_height = shape_.size.height;
    codec.input_components = static_cast<int>(shape_.colours());
    codec.in_color_space = shape_.colours() == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&codec);
    jpeg_set_quality(&codec, encoding.quality, TRUE);
    if (encoding.quality >= kFullChromaQuality) {
      codec.comp_info->h_samp_factor = codec.comp_info->v_samp_factor = 1;
    }
    if (const auto& density = metadata.density) {
      const double factor = density->has_unit ? 1 : 1000 / density->y;
      const auto whole = [&](double value) {
        return std::lround(std::clamp<double>(value * factor, 1, UINT16_MAX));
      };
      codec.density_unit = density->has_unit ? 1 : 0;
      codec.X_density = whole(density->x);
      codec.Y_density = whole(density->y);
    }

    jpeg_start_compress(&codec, TRUE);
    if (!metadata.exif.empty()) write_marker(kExifMarker, kJpegExifPrefix, metadata.exif);
    if (!metadata.xmp.empty()) write_marker(kExifMarker, kJpegXmpPrefix, metadata.xmp);
    if (const Bytes& profile = metadata.icc_profile; !profile.empty()) {
      jpeg_write_icc_profile(&codec, profile.data(), profile.size());
    }
    for (const Extra& extra : metadata.extras) {
      write_marker(extra.kind == "COM" ? JPEG_COM : kIptcMarker, "", extra.data);
    }
  }

  void write(const ConstView& rows) override {
    for (int64_t y = 0; y < rows.layout.shape[0]; ++y) {
      const auto* const pixels = pipeline::row_of<const uint8_t>(rows, y);
      // libjpeg only reads it.
      JSAMPROW row = shape_.has_alpha() ? on_white(pixels) : const_cast<uint8_t*>(pixels);
      jpeg_write_scanlines(&session_.codec, &row, 1);
    }
  }

  void finish() override {
    jpeg_finish_compress(&session_.codec);
    if (least_alpha_ < UINT8_MAX) {
      warnings_.emplace_back(
          "JPEG has no transparency, so the alpha channel is lost: the picture is put on white");
    }
  }

 private:
  template <class Data>
  void write_marker(int marker, std::string_view prefix, const Data& data) {
    Bytes bytes(prefix.begin(), prefix.end());
    bytes.insert(bytes.end(), data.begin(), data.end());
    jpeg_write_marker(&session_.codec, marker, bytes.data(), bytes.size());
  }

  uint8_t* on_white(const uint8_t* pixel) {
    const int64_t colours = shape_.colours();
    for (auto level = flattened_.begin(); level != flattened_.end(); pixel += colours + 1) {
      least_alpha_ = std::min(least_alpha_, pixel[colours]);
      for (int64_t c = 0; c < colours; ++c) {
        *level++ = static_cast<uint8_t>(255 - (pixel[colours] * (255 - pixel[c]) + 127) / 255);
      }
    }
    return flattened_.data();
  }

  pipeline::PictureShape shape_;
  Warnings& warnings_;
  Bytes flattened_;
  uint8_t least_alpha_ = UINT8_MAX;
  JpegSession<jpeg_compress_struct> session_;
};

}  // namespace

std::unique_ptr<Encoder> jpeg_encoder(const Encoding& encoding, Warnings& warnings) {
  return std::make_unique<JpegEncoder>(encoding, warnings);
}

}  // namespace bandloom::image
