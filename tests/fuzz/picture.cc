// Whole JPEG, PNG, WebP and TIFF files. The codecs' own libraries are not instrumented.
#include <zlib.h>

#include "image/colour_profiles.h"
#include "image/levels.h"
#include "image/picture_file.h"
#include "support.h"

namespace {

// Otherwise libpng would refuse nearly every changed chunk before we see it.
void mend_png_checksums(std::vector<uint8_t>& file) {
  for (size_t at = 8; at + 12 <= file.size();) {
    size_t length = 0;
    for (size_t i = 0; i < 4; ++i) length = length << 8 | file[at + i];
    if (at + 12 + length > file.size()) return;
    const uLong sum = crc32_z(0, &file[at + 4], 4 + length);
    for (size_t i = 0; i < 4; ++i) file[at + 8 + length + i] = sum >> (24 - 8 * i);
    at += 12 + length;
  }
}

}  // namespace

void bandloom::fuzz::take(std::string_view input) {
  std::vector<uint8_t> bytes(input.begin(), input.end());
  if (input.starts_with("\x89PNG")) mend_png_checksums(bytes);
  const auto flag = [&](int bit) { return (input.size() >> bit & 1) != 0; };
  auto file = std::make_unique<image::PictureFile>(
      image::Input(std::as_bytes(std::span(bytes))),
      image::DecodeOptions{
          .max_pixels = 1 << 14, .keeps_indices = flag(0), .manages_inks = flag(1)});

  image::Metadata metadata = file->metadata();
  metadata.strip_private();
  image::colours_to_srgb(metadata.icc_profile, file->shape);
  if (flag(2)) {
    std::vector<Interval> box{{0, 1}, {0, 1}};
    file->shrink(2, box);
    const auto [height, width] = file->shape.size;
    file->narrow({{height / 2, height}, {width / 2, width}});
  }
  pipeline::Window(image::as_levels(std::move(file), 3)).finish();
}
