#pragma once

#include <filesystem>

#include "formats/files.h"
#include "image/metadata.h"

namespace bandloom::image {

inline constexpr int kDefaultQuality = 95;

struct WriteOptions {
  Format format = Format::png;
  /// Of JPEG and WebP. WebP is lossless at 100.
  int quality = kDefaultQuality;
  formats::Existing existing = formats::Existing::replace;
  /// With more than one, a slab is encoded while the next is read.
  int threads = 1;
};

/// Writes the file whole or not at all, and returns what the format could not hold. The rows have
/// their `stored_type`.
Warnings write_picture(pipeline::RowSource& rows, Metadata metadata,
                       const std::filesystem::path& path, const WriteOptions& options);

}  // namespace bandloom::image
