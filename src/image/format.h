// The formats of picture files, and what each can hold.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

#include "pipeline/rows.h"

namespace bandloom::image {

enum class Format : uint8_t { png, jpeg, webp, tiff, y4m };

struct FormatTraits {
  std::string_view name;
  std::string_view extension;
  int64_t max_side;
  DType deepest;
};

const FormatTraits& traits_of(Format format);

/// By a name or an extension, in any letter case, without the dot.
std::optional<Format> format_named(std::string_view name);
std::optional<Format> format_of_name(const std::filesystem::path& path);

/// How many of a file's first bytes tell its format.
inline constexpr size_t kSignatureBytes = 32;
/// Throws Error, with a way to convert it, for a picture in a format that we do not read.
std::optional<Format> format_of_content(std::string_view first_bytes);

/// Throws Error if the format cannot hold a picture of this size.
void check_size(Format format, pipeline::Size size);
/// The type in which the format stores pixels of `dtype`.
DType stored_type(Format format, DType dtype);

inline constexpr int64_t kDefaultMaxPixels = int64_t{1} << 28;
/// An output may have this many times the pixels that an input may.
inline constexpr int64_t kOutputAllowance = 16;
/// Throws Error if the picture has more than `limit`.
void check_pixels(pipeline::Size size, double limit);

}  // namespace bandloom::image
