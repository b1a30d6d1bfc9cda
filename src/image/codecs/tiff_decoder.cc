#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>

#include "core/arithmetic.h"
#include "core/checks.h"
#include "formats/files.h"
#include "image/codecs/tiff_checksums.h"
#include "image/codecs/tiff_geography.h"
#include "image/codecs/tiff_samples.h"
#include "image/exif.h"

namespace bandloom::image {
namespace {

using detail::fail;

// Tiles may reach beyond the picture, but not by any amount that a file claims.
constexpr double kSpareBlockBytes = 64 << 20;
constexpr double kMostBytesPerPixel = 128;

class TiffDecoder final : public Decoder {
 public:
  // The EXIF data is read first, so that libtiff finds the file where it left it.
  TiffDecoder(std::FILE* file, const DecodeOptions& options)
      : TiffDecoder(file, options, exif_of_tiff(file), is_canon_raw(file),
                    has_fields_that_tiff_drops(file)) {}

  void read(const View& rows) override {
    if (!samples_) return read_through_rgba(rows);
    if (blocks_.size() == 0) blocks_ = Buffer(block_bytes_ * blocks_across_ * samples_->planes());
    std::array<const uint8_t*, 5> planes{};
    for (int64_t y = 0; y < rows.layout.shape[0]; ++y, ++next_row_) {
      if (next_row_ % block_.height == 0) read_blocks();
      for (int64_t i = 0; i < blocks_across_; ++i) {
        for (int64_t plane = 0; plane < samples_->planes(); ++plane) {
          planes.at(plane) = block(i, plane) + next_row_ % block_.height * block_row_bytes_;
        }
        const int64_t x = i * block_.width;
        samples_->unpack(planes, std::min(block_.width, shape.size.width - x),
                         pipeline::row_of<std::byte>(rows, y) + x * shape.pixel_bytes());
      }
    }
  }

 private:
  static bool is_canon_raw(std::FILE* file) {
    std::array<char, 3> mark{};
    formats::read_at(file, 8, mark.data(), std::ssize(mark));
    return mark == std::array{'C', 'R', '\2'};
  }

  TiffDecoder(std::FILE* file, const DecodeOptions& options, Bytes exif, bool is_raw,
              bool has_remarks)
      : file_(file), tiff_(file, "rm") {
    // The first picture of such a file is only a preview.
    if (is_raw || (tiff_.field<uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) != 0) {
      fail("it is a camera's raw file, or starts with a preview; develop or export it first");
    }
    if (tiff_.has_warned_of("IO error during reading")) fail("the file is cut short");
    shape.size = {tiff_.field<uint32_t>(TIFFTAG_IMAGELENGTH),
                  tiff_.field<uint32_t>(TIFFTAG_IMAGEWIDTH)};
    check_size(Format::tiff, shape.size);
    const auto compression = tiff_.field<uint16_t>(TIFFTAG_COMPRESSION);
    if (TIFFIsCODECConfigured(compression) == 0)
      fail("its TIFF compression ", compression, " is not read");
    auto photometric = tiff_.field<uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    const bool is_planar = tiff_.field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
    if (photometric == PHOTOMETRIC_YCBCR && compression == COMPRESSION_JPEG && !is_planar) {
      tiff_.set(TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
      photometric = PHOTOMETRIC_RGB;
    }
    read_metadata(photometric);
    metadata.exif = std::move(exif);
    if (has_remarks) {
      warnings.emplace_back(
          "some of its fields, such as a rating or Photoshop's layers, are left out");
    }
    is_deflated_ = compression == COMPRESSION_ADOBE_DEFLATE || compression == COMPRESSION_DEFLATE;
    if (TIFFLastDirectory(tiff_.get()) == 0) leave_out("only its first page is read");
    lay_out_blocks(is_planar || !TiffSamples::knows(photometric));
    if (TiffSamples::knows(photometric)) {
      samples_.emplace(tiff_, photometric, options.keeps_indices, warnings);
      shape.channels = samples_->channels();
      shape.dtype = samples_->dtype();
      metadata.sample_type = samples_->unusual_type();
      return;
    }
    std::array<char, 1024> reason{};
    if (TIFFRGBAImageOK(tiff_.get(), reason.data()) == 0) fail("TIFF: ", reason.data());
    if (photometric != PHOTOMETRIC_YCBCR) warnings.emplace_back("its colours become RGB of 8 bits");
    shape.channels = 3;
    needs_whole = true;
  }

  void read_metadata(uint16_t photometric) {
    const auto bytes_of = [&](uint32_t tag) {
      uint32_t size = 0;
      const uint8_t* data = nullptr;
      TIFFGetField(tiff_.get(), tag, &size, &data);
      return Bytes(data, data + size);
    };
    if (photometric <= PHOTOMETRIC_PALETTE || photometric == PHOTOMETRIC_YCBCR) {
      metadata.icc_profile = bytes_of(TIFFTAG_ICCPROFILE);
    }
    if (!bytes_of(TIFFTAG_RICHTIFFIPTC).empty()) warnings.emplace_back("its IPTC data is left out");
    const Bytes xmp = bytes_of(TIFFTAG_XMLPACKET);
    metadata.xmp.assign(xmp.begin(), xmp.end());
    if (uint16_t turn = 0; TIFFGetField(tiff_.get(), TIFFTAG_ORIENTATION, &turn) == 1) {
      metadata.orientation = std::clamp<int>(turn, 1, 8);
    }
    metadata.geo = read_georeference(tiff_, warnings);
    if (!metadata.geo.nodata.empty() && photometric != PHOTOMETRIC_MINISBLACK &&
        photometric != PHOTOMETRIC_RGB) {
      warnings.emplace_back("its nodata value is left out, since its samples become other colours");
      metadata.geo.nodata.clear();
    }
    // The third and fourth are those of green, which is where most spaces differ from sRGB.
    if (const float* primaries = nullptr;
        TIFFGetField(tiff_.get(), TIFFTAG_PRIMARYCHROMATICITIES, &primaries) == 1 &&
        metadata.icc_profile.empty() &&
        std::hypot(primaries[2] - 0.3, primaries[3] - 0.6) > 0.002) {
      warnings.emplace_back("its primaries are not sRGB's and are left out, so colours may shift");
    }
    const auto unit = tiff_.field<uint16_t>(TIFFTAG_RESOLUTIONUNIT);
    const double factor = unit == RESUNIT_CENTIMETER ? kCentimetresPerInch : 1;
    const Density density{factor * tiff_.field<float>(TIFFTAG_XRESOLUTION),
                          factor * tiff_.field<float>(TIFFTAG_YRESOLUTION), unit != RESUNIT_NONE};
    if (density.x > 0 && density.y > 0 && (density.has_unit || density.x != density.y)) {
      metadata.density = density;
    }
    if (TIFFIsBigTIFF(tiff_.get()) != 0 && tiff_.field<uint64_t>(TIFFTAG_EXIFIFD) != 0) {
      warnings.emplace_back("the EXIF data of a BigTIFF file is left out");
    }
  }

  // A block is a tile, a strip of one plane, or else a row: a strip may be the whole picture.
  void lay_out_blocks(bool needs_strips) {
    TIFF* const tiff = tiff_.get();
    block_ = {needs_strips ? std::min<int64_t>(tiff_.field<uint32_t>(TIFFTAG_ROWSPERSTRIP),
                                               shape.size.height)
                           : 1,
              shape.size.width};
    reads_strips_ = needs_strips;
    block_row_bytes_ = TIFFScanlineSize(tiff);
    if (TIFFIsTiled(tiff) != 0) {
      block_ = {tiff_.field<uint32_t>(TIFFTAG_TILELENGTH),
                tiff_.field<uint32_t>(TIFFTAG_TILEWIDTH)};
      block_row_bytes_ = TIFFTileRowSize(tiff);
    }
    tiff_.check(shape.size.pixels() > 0 && block_.pixels() > 0 && block_row_bytes_ > 0);
    blocks_across_ = detail::ceil_div(shape.size.width, block_.width);
    if (static_cast<double>(block_row_bytes_) * static_cast<double>(block_.height) *
            static_cast<double>(blocks_across_) >
        kSpareBlockBytes + kMostBytesPerPixel * shape.size.pixels()) {
      fail("its tiles are far larger than its picture");
    }
    block_bytes_ = block_row_bytes_ * block_.height;
  }

  uint8_t* block(int64_t across, int64_t plane) const {
    return reinterpret_cast<uint8_t*>(blocks_.data()) +
           (plane * blocks_across_ + across) * block_bytes_;
  }

  void read_blocks() {
    TIFF* const tiff = tiff_.get();
    for (int64_t plane = 0; plane < samples_->planes(); ++plane) {
      for (int64_t i = 0; i < blocks_across_; ++i) {
        const bool is_tiled = TIFFIsTiled(tiff) != 0;
        const uint32_t piece = is_tiled
                                   ? TIFFComputeTile(tiff, i * block_.width, next_row_, 0, plane)
                                   : TIFFComputeStrip(tiff, next_row_, plane);
        if (is_deflated_ && std::exchange(checked_, piece) != piece)
          check_deflated(tiff_, file_, piece);
        if (is_tiled) {
          tiff_.check(TIFFReadEncodedTile(tiff, piece, block(i, plane), block_bytes_) >= 0);
        } else if (reads_strips_) {
          tiff_.check(TIFFReadEncodedStrip(tiff, piece, block(i, plane), block_bytes_) >= 0);
        } else {
          tiff_.check(TIFFReadScanline(tiff, block(i, plane), next_row_, 0) >= 0);
        }
      }
    }
    check_for_damage();
  }

  // The JPEG, fax and PackBits decoders only warn of these, and make up the rest.
  void check_for_damage() const {
    if (tiff_.has_warned_of("Premature")) fail("the file is cut short");
    for (const char* words : {"premature end of data", "bad Huffman code", "instead of RST",
                              "Line length mismatch", "to avoid buffer overrun"}) {
      if (tiff_.has_warned_of(words)) fail("the file is damaged: its pixels do not decode");
    }
  }

  // For YCbCr and the like.
  void read_through_rgba(const View& rows) {
    const int64_t count = shape.size.height * shape.size.width;
    const uint32_t pieces = TIFFIsTiled(tiff_.get()) != 0 ? TIFFNumberOfTiles(tiff_.get())
                                                          : TIFFNumberOfStrips(tiff_.get());
    for (uint32_t i = 0; i < pieces && is_deflated_; ++i) check_deflated(tiff_, file_, i);
    const Buffer raster(count * sizeof(uint32_t));
    auto* const packed = reinterpret_cast<uint32_t*>(raster.data());
    // Asking for the file's own orientation leaves the rows as they are.
    tiff_.check(TIFFReadRGBAImageOriented(tiff_.get(), shape.size.width, shape.size.height, packed,
                                          tiff_.field<uint16_t>(TIFFTAG_ORIENTATION), 1) == 1);
    check_for_damage();
    auto* level = static_cast<uint8_t*>(rows.data);
    for (int64_t i = 0; i < count; ++i) {
      for (const int shift : {0, 8, 16}) *level++ = static_cast<uint8_t>(packed[i] >> shift);
    }
  }

  std::FILE* file_;
  TiffSession tiff_;
  bool is_deflated_ = false;
  std::optional<TiffSamples> samples_;
  bool reads_strips_ = false;
  pipeline::Size block_;
  int64_t block_row_bytes_ = 0;
  int64_t block_bytes_ = 0;
  int64_t blocks_across_ = 0;
  Buffer blocks_;         ///< those that have the next row
  int64_t checked_ = -1;  ///< the last strip or tile that was
  int64_t next_row_ = 0;
};

}  // namespace

std::unique_ptr<Decoder> tiff_decoder(std::FILE* file, const DecodeOptions& options) {
  return std::make_unique<TiffDecoder>(file, options);
}

}  // namespace bandloom::image
