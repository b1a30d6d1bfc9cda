// libpng's two structures, for reading or for writing.
#pragma once

#include <png.h>

#include <string_view>

#include "core/checks.h"

namespace bandloom::image {

/// An iTXt chunk of XMP starts so: not compressed, and in no language.
inline constexpr std::string_view kPngXmpPrefix("XML:com.adobe.xmp\0\0\0\0\0", 22);

template <bool kWrites>
struct PngSession {
  png_structp png = (kWrites ? png_create_write_struct : png_create_read_struct)(
      PNG_LIBPNG_VER_STRING, nullptr,
      [](png_structp, png_const_charp message) { detail::fail("PNG: ", message); },
      [](png_structp, png_const_charp) {});
  png_infop info = png_create_info_struct(png);

  PngSession() {
    if (info == nullptr) detail::fail("libpng could not be started");
    // Common programs write sRGB profiles that libpng calls incorrect.
    png_set_option(png, PNG_SKIP_sRGB_CHECK_PROFILE, PNG_OPTION_ON);
    png_set_benign_errors(png, 1);
  }
  PngSession(const PngSession&) = delete;
  PngSession& operator=(const PngSession&) = delete;
  ~PngSession() {
    kWrites ? png_destroy_write_struct(&png, &info) : png_destroy_read_struct(&png, &info, nullptr);
  }
};

}  // namespace bandloom::image
