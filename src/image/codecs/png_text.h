// The metadata that PNG files keep in chunks of text.
#pragma once

#include <string>
#include <string_view>

#include "image/metadata.h"

namespace bandloom::image {

/// These take a chunk's type and its data. Each is empty if the chunk holds something else, or is
/// damaged.
Bytes exif_in_text(std::string_view kind, std::string_view chunk);
std::string xmp_in_text(std::string_view kind, std::string_view chunk);

}  // namespace bandloom::image
