#include "image/picture_file.h"

#include <utility>

#include "core/checks.h"
#include "image/xmp.h"

namespace bandloom::image {
namespace {

using detail::fail;

// Of an axis of the stored picture.
bool is_reversed(int orientation, int axis) {
  return orientation == 3 || orientation == 7 || orientation == (axis == 0 ? 4 : 2) ||
         orientation == (axis == 0 ? 6 : 8);
}

// Through the strides.
ConstView upright(ConstView picture, int orientation) {
  const auto flip = [&](int axis) {
    int64_t& stride = picture.layout.byte_strides[axis];
    picture.data =
        static_cast<const std::byte*>(picture.data) + (picture.layout.shape[axis] - 1) * stride;
    stride = -stride;
  };
  if (is_reversed(orientation, 0)) flip(0);
  if (is_reversed(orientation, 1)) flip(1);
  if (orientation >= 5) {
    std::swap(picture.layout.shape[0], picture.layout.shape[1]);
    std::swap(picture.layout.byte_strides[0], picture.layout.byte_strides[1]);
  }
  return picture;
}

}  // namespace

PictureFile::PictureFile(Input input, const DecodeOptions& options) : context_(input.context) {
  const Format format = input.known_format();
  detail::with_context(context_, [&] {
    if (format == Format::y4m) fail("it is a video, not a picture");
    file_ = std::move(input).seekable();
    decoder_ = format == Format::png    ? png_decoder(file_.get(), options)
               : format == Format::jpeg ? jpeg_decoder(file_.get(), options)
               : format == Format::webp ? webp_decoder(file_.get())
                                        : tiff_decoder(file_.get(), options);
    check_pixels(decoder_->shape.size, static_cast<double>(options.max_pixels));
  });
  Metadata& found = decoder_->metadata;
  if (const int turn = xmp_integer(found.xmp, kXmpTiff, "Orientation").value_or(0);
      !found.orientation && turn >= 1 && turn <= 8) {
    found.orientation = turn;
  }
  if (options.upright || format == Format::tiff) orientation_ = found.orientation.value_or(1);
  take_shape();
}

void PictureFile::take_shape() {
  shape = decoder_->shape;
  if (orientation_ >= 5) std::swap(shape.size.height, shape.size.width);
}

int PictureFile::shrink(double most, std::vector<Interval>& box) {
  const Region before = whole_region(shape.size);
  const int divisor = decoder_->shrink(most);
  take_shape();
  const Region after = whole_region(shape.size);
  for (int axis = 0; axis < 2; ++axis) {
    // The last stored pixel may stand for fewer than the others, and a turn may bring it first.
    const int64_t lacking = is_reversed(orientation_, orientation_ >= 5 ? 1 - axis : axis)
                                ? after[axis].end * divisor - before[axis].end
                                : 0;
    for (double* end : {&box[axis].begin, &box[axis].end})
      *end = (*end + static_cast<double>(lacking)) / divisor;
  }
  return divisor;
}

Region PictureFile::narrow(const Region& wanted) {
  if (orientation_ != 1) return whole_region(shape.size);
  Region kept = detail::with_context(context_, [&] { return decoder_->narrow(wanted); });
  take_shape();
  return kept;
}

ConstView PictureFile::load() {
  if (!loaded_) {
    detail::with_context(context_, [&] {
      const View stored = pixels_.rows(decoder_->shape, decoder_->shape.size.height);
      decoder_->read(stored);
      loaded_ = pipeline::rows_in(upright(stored, orientation_));
    });
  }
  return *loaded_->whole();
}

std::optional<ConstView> PictureFile::whole() {
  if (!loaded_ && !decoder_->needs_whole && orientation_ == 1) return std::nullopt;
  return load();
}

void PictureFile::read(const View& rows) {
  if (whole()) return loaded_->read(rows);
  detail::with_context(context_, [&] { decoder_->read(rows); });
}

}  // namespace bandloom::image
