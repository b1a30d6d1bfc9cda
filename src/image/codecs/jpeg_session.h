// libjpeg's structure, for reading or for writing.
#pragma once

#include <array>
#include <cstdio>
#include <string_view>

// libjpeg's headers need <cstdio> first, and this order.
#include <jpeglib.h>

#include <jerror.h>

#include "core/checks.h"
#include "formats/files.h"

namespace bandloom::image {

inline constexpr int kExifMarker = JPEG_APP0 + 1;  ///< XMP's too
inline constexpr int kIptcMarker = JPEG_APP0 + 13;
inline constexpr std::string_view kJpegExifPrefix("Exif\0\0", 6);
inline constexpr std::string_view kJpegXmpPrefix("http://ns.adobe.com/xap/1.0/\0", 29);

template <class Codec>
struct JpegSession {
  jpeg_error_mgr errors{};
  Codec codec{};
  /// Where libjpeg reports missing pixels by themselves, a missing end marker costs nothing.
  bool may_lack_end = false;

  JpegSession() {
    codec.err = jpeg_std_error(&errors);
    codec.client_data = this;
    errors.error_exit = throw_error;
    errors.emit_message = throw_if_pixels_are_lost;
  }
  JpegSession(const JpegSession&) = delete;
  JpegSession& operator=(const JpegSession&) = delete;
  ~JpegSession() { jpeg_destroy(reinterpret_cast<j_common_ptr>(&codec)); }

 private:
  static JpegSession& of(j_common_ptr common) {
    return *static_cast<JpegSession*>(common->client_data);
  }

  [[noreturn]] static void throw_error(j_common_ptr common) {
    if (common->err->msg_code == JERR_FILE_WRITE) formats::fail_with_errno();
    if (of(common).has_ended_) detail::fail("the file is cut short");
    std::array<char, JMSG_LENGTH_MAX> message{};
    common->err->format_message(common, message.data());
    detail::fail("JPEG: ", message.data());
  }

  // libjpeg only warns of these, and makes up the missing pixels. Its other warnings are about
  // oddities that cameras really write.
  static void throw_if_pixels_are_lost(j_common_ptr common, int level) {
    const int code = common->err->msg_code;
    if (code == JWRN_JPEG_EOF) of(common).has_ended_ = true;
    if (level < 0 &&
        ((code == JWRN_JPEG_EOF && !of(common).may_lack_end) || code == JWRN_HIT_MARKER ||
         code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC)) {
      throw_error(common);
    }
  }

  bool has_ended_ = false;
};

}  // namespace bandloom::image
