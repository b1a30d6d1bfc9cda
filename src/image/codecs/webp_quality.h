#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace bandloom::image {

/// About the quality, from 1 to 100, that libwebp was given for a frame. Empty for a lossless one.
/// `chunks` are those of the frame, with their headers.
std::optional<double> webp_quality(std::span<const uint8_t> chunks);

}  // namespace bandloom::image
