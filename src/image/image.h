// Pictures in memory and in files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "bandloom/buffer.h"
#include "bandloom/tensor.h"

namespace bandloom::image {

using Bytes = std::vector<uint8_t>;

/// What the values mean. It is carried to the output unchanged.
struct ColourSpace {
  Bytes icc_profile;
  /// PNG's gAMA, cHRM and sRGB, which apply where there is no profile; in units of 1e-5.
  std::optional<int32_t> gamma;
  std::vector<int32_t> chromaticities;
  std::optional<int> srgb_intent;
};

/// Grey, grey and alpha, RGB or RGBA, as u8 or u16, in gapless rows.
struct Image {
  /// Throws MemoryError if the machine cannot hold it.
  Image(int64_t height, int64_t width, int64_t channels, DType dtype);

  int64_t height() const { return layout.shape[0]; }
  int64_t width() const { return layout.shape[1]; }
  int64_t channels() const { return layout.shape[2]; }
  bool has_alpha() const { return channels() % 2 == 0; }
  uint8_t* row(int64_t y) const {
    return reinterpret_cast<uint8_t*>(pixels.data()) + y * layout.byte_strides[0];
  }
  View view() const { return {pixels.data(), layout}; }
  /// The picture as it is meant to be seen: `orientation` applied through the strides.
  ConstView upright() const;

  Layout layout;  // (H, W, C)
  Buffer pixels;
  ColourSpace colour_space;
  int orientation = 1;  // EXIF's
};

enum class Format : uint8_t { png, jpeg };

/// By the file name's extension. Throws Error if it is none that we write.
Format format_for(const std::filesystem::path& path);
/// Throws Error if the format cannot hold a picture of this size.
void check_size(Format format, int64_t height, int64_t width);

/// Reads PNG or JPEG, whatever the file's name. Throws an Error that names the file.
Image read_image(const std::filesystem::path& path);

/// Replaces the file whole or not at all. JPEG gets 8 bits, on white where there is alpha.
void write_image(const Image& image, const std::filesystem::path& path, int jpeg_quality = 95);

}  // namespace bandloom::image
