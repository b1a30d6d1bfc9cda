#include "image/picture_file.h"

#include <array>
#include <utility>

#include "core/checks.h"
#include "image/xmp.h"

namespace bandloom::image {
namespace {

using detail::fail;

// Through the strides.
ConstView upright(ConstView picture, int orientation) {
  const auto flip = [&](int axis) {
    int64_t& stride = picture.layout.byte_strides[axis];
    picture.data =
        static_cast<const std::byte*>(picture.data) + (picture.layout.shape[axis] - 1) * stride;
    stride = -stride;
  };
  if (orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7) flip(0);
  if (orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8) flip(1);
  if (orientation >= 5) {
    std::swap(picture.layout.shape[0], picture.layout.shape[1]);
    std::swap(picture.layout.byte_strides[0], picture.layout.byte_strides[1]);
  }
  return picture;
}

}  // namespace

PictureFile::PictureFile(Input input, int64_t max_pixels) : context_(input.context) {
  const Format format = input.known_format();
  detail::with_context(context_, [&] {
    if (format == Format::y4m) fail("it is a video, not a picture");
    file_ = std::move(input).seekable();
    // In the order of `Format`.
    constexpr std::array kDecoders{png_decoder, jpeg_decoder, webp_decoder, tiff_decoder};
    decoder_ = kDecoders.at(static_cast<size_t>(format))(file_.get());
    shape = decoder_->shape;
    check_pixels(shape.size, static_cast<double>(max_pixels));
  });
  Metadata& found = decoder_->metadata;
  if (const int turn = xmp_integer(found.xmp, kXmpTiff, "Orientation").value_or(0);
      !found.orientation && turn >= 1 && turn <= 8) {
    found.orientation = turn;
  }
  if (metadata().orientation >= 5) std::swap(shape.size.height, shape.size.width);
}

ConstView PictureFile::load() {
  if (!loaded_) {
    detail::with_context(context_, [&] {
      const View stored = pixels_.rows(decoder_->shape, decoder_->shape.size.height);
      decoder_->read(stored);
      loaded_ = pipeline::rows_in(upright(stored, metadata().orientation.value_or(1)));
    });
  }
  return *loaded_->whole();
}

std::optional<ConstView> PictureFile::whole() {
  if (!loaded_ && !decoder_->needs_whole && metadata().orientation.value_or(1) == 1)
    return std::nullopt;
  return load();
}

void PictureFile::read(const View& rows) {
  if (whole()) return loaded_->read(rows);
  detail::with_context(context_, [&] { decoder_->read(rows); });
}

}  // namespace bandloom::image
