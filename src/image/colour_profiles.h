// Conversions to sRGB, through Little CMS.
#pragma once

#include <functional>

#include "image/metadata.h"
#include "pipeline/rows.h"

namespace bandloom::image {

/// Of gapless pixels. Empty if the profile is damaged, or describes other channels.
using ColourChange = std::function<void(const void* from, void* to, int64_t pixels)>;

/// From a JPEG's CMYK, in which 255 is no ink, to 8-bit RGB.
ColourChange inks_to_srgb(const Bytes& profile);
/// It may work in place, and leaves alpha as it is.
ColourChange colours_to_srgb(const Bytes& profile, const pipeline::PictureShape& shape);
pipeline::Source recoloured(pipeline::Source source, ColourChange change);

/// What a camera means by its mark of Adobe RGB.
Bytes adobe_rgb_profile();

}  // namespace bandloom::image
