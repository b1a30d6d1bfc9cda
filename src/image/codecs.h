// The codecs' error handlers throw, through their C frames, which have unwind tables.
#pragma once

#include <cstdio>
#include <span>

#include "image/image.h"

namespace bandloom::image {

inline constexpr int64_t kMaxPngSide = 1'000'000;
inline constexpr int64_t kMaxJpegSide = 65'500;

Image read_png(std::FILE* file);
void write_png(const Image& image, std::FILE* file);

Image read_jpeg(std::FILE* file);
void write_jpeg(const Image& image, std::FILE* file, int quality);

/// From EXIF data that starts at its TIFF header; 1 if it is missing or damaged.
int exif_orientation(std::span<const uint8_t> tiff);

}  // namespace bandloom::image
