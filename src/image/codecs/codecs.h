// The C libraries' error handlers throw, through their frames, which have unwind tables.
#pragma once

#include <cstdio>
#include <memory>

#include "image/metadata.h"
#include "pipeline/rows.h"

namespace bandloom::image {

inline Region whole_region(pipeline::Size size) {
  return {{0, size.height}, {0, size.width}};
}

struct DecodeOptions {
  int64_t max_pixels = kDefaultMaxPixels;
  /// A TIFF is always turned upright, as Pillow does.
  bool upright = true;
  /// A PNG or a TIFF gives the numbers that it stores, unscaled and without its palette.
  bool keeps_indices = false;
  /// A JPEG's inks become sRGB through its profile.
  bool manages_inks = false;
};

/// Gives grey, grey and alpha, RGB or RGBA, as the file has them turned. Making one reads the
/// header, and allocates nothing in proportion to the picture. The file must be seekable.
class Decoder : public pipeline::RowSource {
 public:
  /// These two come in this order before the first row is read, and change `shape`. The first
  /// divides the sides by `most` at most, rounding up, and returns its divisor. The second leaves
  /// out some of what lies outside `wanted`, and returns the rows and columns that remain.
  virtual int shrink(double /*most*/) { return 1; }
  virtual Region narrow(const Region& /*wanted*/) { return whole_region(shape.size); }

  Metadata metadata;
  Warnings warnings;
  /// All rows must be read in one call.
  bool needs_whole = false;
  /// The file holds other pictures or a video too, which a warning names.
  bool has_more = false;
  /// Of its compression, as pipeline/damage.h defines that; 0 if it is lossless or unknown.
  double coarseness = 0;

 protected:
  void leave_out(std::string warning) {
    warnings.push_back(std::move(warning));
    has_more = true;
  }
};

inline constexpr std::string_view kInksWarning = "CMYK becomes RGB, without colour management";
inline constexpr std::string_view kCredentialsWarning =
    "its content credentials, which sign the old pixels, are left out";

std::unique_ptr<Decoder> png_decoder(std::FILE* file, const DecodeOptions& options);
std::unique_ptr<Decoder> jpeg_decoder(std::FILE* file, const DecodeOptions& options);
std::unique_ptr<Decoder> webp_decoder(std::FILE* file);
std::unique_ptr<Decoder> tiff_decoder(std::FILE* file, const DecodeOptions& options);

class Encoder {
 public:
  virtual ~Encoder() = default;

  /// The next rows, gapless.
  virtual void write(const ConstView& rows) = 0;
  virtual void finish() = 0;
};

/// The format holds the shape's type, and the metadata.
struct Encoding {
  std::FILE* file;
  pipeline::PictureShape shape;
  const Metadata& metadata;
  int quality;
  int threads;
};

std::unique_ptr<Encoder> png_encoder(const Encoding& encoding);
std::unique_ptr<Encoder> jpeg_encoder(const Encoding& encoding, Warnings& warnings);
std::unique_ptr<Encoder> webp_encoder(const Encoding& encoding);
std::unique_ptr<Encoder> tiff_encoder(const Encoding& encoding, Warnings& warnings);

}  // namespace bandloom::image
