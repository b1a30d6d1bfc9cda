// Deflated strips, with differences between neighbours where the samples are integers.
#include <cstring>

#include "core/element.h"
#include "formats/files.h"
#include "image/codecs/deflating_encoder.h"
#include "image/codecs/tiff_geography.h"
#include "image/exif.h"

namespace bandloom::image {
namespace {

// A classic TIFF has offsets of 32 bits. Noise grows a little under deflate.
bool needs_big_tiff(const pipeline::PictureShape& shape) {
  return shape.size.pixels() * static_cast<double>(shape.pixel_bytes()) > 0.98 * UINT32_MAX;
}

template <class T>
void subtract_left(const uint8_t* row, const pipeline::PictureShape& shape, uint8_t* out) {
  const auto* const samples = reinterpret_cast<const T*>(row);
  auto* const differences = reinterpret_cast<T*>(out);
  const int64_t channels = shape.channels;
  const int64_t count = shape.size.width * channels;
  std::memcpy(out, row, shape.pixel_bytes());
  for (int64_t at = channels; at < count; ++at)
    differences[at] = samples[at] - samples[at - channels];
}

class TiffEncoder final : public DeflatingEncoder {
 public:
  TiffEncoder(const Encoding& encoding, Warnings& warnings)
      : DeflatingEncoder(encoding, encoding.shape.row_bytes(), Streams::several),
        tiff_(encoding.file, needs_big_tiff(encoding.shape) ? "wl8" : "wl"),
        stored_(encoding.metadata.sample_type.value_or(encoding.shape.dtype)) {
    const bool is_signed = stored_ == DType::i8 || stored_ == DType::i16 || stored_ == DType::i32;
    tiff_.set(TIFFTAG_IMAGEWIDTH, static_cast<uint32_t>(shape().size.width));
    tiff_.set(TIFFTAG_IMAGELENGTH, static_cast<uint32_t>(shape().size.height));
    tiff_.set(TIFFTAG_SAMPLESPERPIXEL, static_cast<int>(shape().channels));
    tiff_.set(TIFFTAG_BITSPERSAMPLE, static_cast<int>(8 * size_of(shape().dtype)));
    tiff_.set(TIFFTAG_SAMPLEFORMAT, stored_ == DType::f32 ? SAMPLEFORMAT_IEEEFP
                                    : is_signed           ? SAMPLEFORMAT_INT
                                                          : SAMPLEFORMAT_UINT);
    tiff_.set(TIFFTAG_PHOTOMETRIC,
              shape().colours() == 3 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
    tiff_.set(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    tiff_.set(TIFFTAG_ROWSPERSTRIP, static_cast<uint32_t>(piece_rows()));
    tiff_.set(TIFFTAG_COMPRESSION, COMPRESSION_ADOBE_DEFLATE);
    if (shape().dtype != DType::f32) tiff_.set(TIFFTAG_PREDICTOR, PREDICTOR_HORIZONTAL);
    const uint16_t alpha = EXTRASAMPLE_UNASSALPHA;
    if (shape().has_alpha()) tiff_.set(TIFFTAG_EXTRASAMPLES, 1, &alpha);
    write_metadata(encoding, warnings);
  }

  void finish() override { tiff_.check(TIFFWriteDirectory(tiff_.get()) == 1); }

 private:
  void write_metadata(const Encoding& encoding, Warnings& warnings) {
    const Metadata& metadata = encoding.metadata;
    const auto set_bytes = [&](uint32_t tag, const auto& bytes) {
      if (!bytes.empty()) tiff_.set(tag, static_cast<uint32_t>(bytes.size()), bytes.data());
    };
    set_bytes(TIFFTAG_ICCPROFILE, metadata.icc_profile);
    set_bytes(TIFFTAG_XMLPACKET, metadata.xmp);
    write_georeference(tiff_, metadata.geo);
    if (const auto& density = metadata.density) {
      tiff_.set(TIFFTAG_XRESOLUTION, density->x);
      tiff_.set(TIFFTAG_YRESOLUTION, density->y);
      tiff_.set(TIFFTAG_RESOLUTIONUNIT, density->has_unit ? RESUNIT_INCH : RESUNIT_NONE);
    }
    // libtiff adds all that follows at the end of the file.
    const TiffExif exif = exif_for_tiff(metadata.exif, formats::file_size(encoding.file));
    for (const auto& [tag, text] : exif.texts) tiff_.set(tag, text.c_str());
    if (exif.pointers.empty()) return;
    if (needs_big_tiff(shape())) {
      warnings.emplace_back("EXIF data is left out of a TIFF of over 4 GB");
      return;
    }
    formats::write_all(encoding.file, exif.directories.data(), std::ssize(exif.directories));
    for (const auto& [tag, offset] : exif.pointers) tiff_.set(tag, uint64_t{offset});
  }

  void filter(const uint8_t* row, const uint8_t* /*above*/, uint8_t* out) const override {
    if (shape().dtype == DType::u8) subtract_left<uint8_t>(row, shape(), out);
    if (shape().dtype == DType::u16) subtract_left<uint16_t>(row, shape(), out);
    if (stored_ == DType::f32) std::memcpy(out, row, shape().row_bytes());
    if (stored_ == shape().dtype) return;
    const int64_t size = size_of(stored_);
    if (size < 4) {
      // Shifting back flips the highest bit, which leaves the differences as they are.
      for (int64_t at = size - 1; at < shape().pixel_bytes(); at += size) out[at] ^= 0x80;
      return;
    }
    for (int64_t at = 0; at < shape().row_bytes(); at += size) {
      detail::store_element(detail::load_element(row + at, DType::f32), out + at, stored_);
    }
  }

  void store(Bytes& piece) override {
    tiff_.check(TIFFWriteRawStrip(tiff_.get(), next_strip_++, piece.data(), std::ssize(piece)) >=
                0);
  }

  TiffSession tiff_;
  DType stored_;
  uint32_t next_strip_ = 0;
};

}  // namespace

std::unique_ptr<Encoder> tiff_encoder(const Encoding& encoding, Warnings& warnings) {
  return std::make_unique<TiffEncoder>(encoding, warnings);
}

}  // namespace bandloom::image
