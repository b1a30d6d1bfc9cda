// libpng writes the chunks, and we make the contents of those with the pixels.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "formats/files.h"
#include "image/codecs/deflating_encoder.h"
#include "image/codecs/png_filters.h"
#include "image/codecs/png_session.h"

namespace bandloom::image {
namespace {

void write_bytes(png_structp png, png_bytep data, size_t size) {
  formats::write_all(static_cast<std::FILE*>(png_get_io_ptr(png)), data,
                     static_cast<int64_t>(size));
}

class PngEncoder final : public DeflatingEncoder {
 public:
  explicit PngEncoder(const Encoding& encoding)
      : DeflatingEncoder(encoding, encoding.shape.row_bytes() + 1, Streams::one) {
    constexpr std::array kColourTypes{PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                      PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
    const auto& [png, info] = session_;
    const Metadata& metadata = encoding.metadata;
    png_set_write_fn(png, encoding.file, write_bytes, nullptr);
    png_set_IHDR(png, info, shape().size.width, shape().size.height,
                 static_cast<int>(8 * size_of(shape().dtype)),
                 kColourTypes.at(shape().channels - 1), PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    if (!metadata.icc_profile.empty()) {
      png_set_iCCP(png, info, "ICC profile", PNG_COMPRESSION_TYPE_BASE, metadata.icc_profile.data(),
                   metadata.icc_profile.size());
    }
    if (const auto& density = metadata.density) {
      // Proportions alone are scaled up, so that rounding keeps them.
      const double factor = density->has_unit ? 1 / kMetresPerInch : 1000 / density->y;
      const auto whole = [&](double value) {
        return std::lround(std::clamp<double>(value * factor, 1, PNG_UINT_31_MAX));
      };
      png_set_pHYs(png, info, whole(density->x), whole(density->y), density->has_unit ? 1 : 0);
    }
    png_write_info(png, info);
    if (!metadata.exif.empty()) write_chunk("eXIf", metadata.exif);
    if (!metadata.xmp.empty()) write_chunk("iTXt", std::string(kPngXmpPrefix) + metadata.xmp);
    for (const Extra& extra : metadata.extras) write_chunk(extra.kind.c_str(), extra.data);
  }

  void finish() override { write_chunk("IEND", Bytes()); }

 private:
  template <class Data>
  void write_chunk(const char* kind, const Data& data) {
    png_write_chunk(session_.png, reinterpret_cast<png_const_bytep>(kind),
                    reinterpret_cast<png_const_bytep>(data.data()), data.size());
  }

  void filter(const uint8_t* row, const uint8_t* above, uint8_t* out) const override {
    const int64_t bytes = shape().row_bytes();
    filter_(row, above, bytes, shape().pixel_bytes(), out);
    // Filters work on each byte alone, so the high bytes may be put first afterwards.
    if (shape().dtype == DType::u8) return;
    for (int64_t at = 1; at < bytes; at += 2) std::swap(out[at], out[at + 1]);
  }

  void store(Bytes& piece) override { write_chunk("IDAT", piece); }

  PngSession<true> session_;
  PngFilterKernel filter_ = png_filter_kernel(active_isa());
};

}  // namespace

std::unique_ptr<Encoder> png_encoder(const Encoding& encoding) {
  return std::make_unique<PngEncoder>(encoding);
}

}  // namespace bandloom::image
