// Feeds libjpeg from a file in large pieces. It takes its fast Huffman decoder only while 3 KiB or
// more are at hand, which is seldom so in the 4 KiB of its own reader.
#pragma once

#include <algorithm>
#include <memory>

#include "image/codecs/jpeg_session.h"

namespace bandloom::image {

class JpegSource : public jpeg_source_mgr {
 public:
  explicit JpegSource(std::FILE* file)
      : jpeg_source_mgr{nullptr, 0, ignore, refill, skip, jpeg_resync_to_restart, ignore},
        file_(file) {}

 private:
  static constexpr size_t kMostBytes = 96 << 10;

  static void ignore(j_decompress_ptr /*codec*/) {}

  static boolean refill(j_decompress_ptr codec) {
    JpegSource& self = *static_cast<JpegSource*>(codec->src);
    JOCTET* const bytes = self.bytes_.get();
    // The first piece is small, since a caller may want only the header.
    const size_t wanted = self.next_input_byte == nullptr ? 2048 : kMostBytes;
    self.next_input_byte = bytes;
    self.bytes_in_buffer = std::fread(bytes, 1, wanted, self.file_);
    if (std::ferror(self.file_) != 0) formats::fail_with_errno();
    if (self.bytes_in_buffer == 0) {
      WARNMS(codec, JWRN_JPEG_EOF);
      bytes[0] = 0xFF;
      bytes[1] = JPEG_EOI;
      self.bytes_in_buffer = 2;
    }
    return TRUE;
  }

  static void skip(j_decompress_ptr codec, long count) {
    for (jpeg_source_mgr& self = *codec->src; count > 0;) {
      if (self.bytes_in_buffer == 0) refill(codec);
      const size_t skipped = std::min<size_t>(count, self.bytes_in_buffer);
      self.next_input_byte += skipped;
      self.bytes_in_buffer -= skipped;
      count -= static_cast<long>(skipped);
    }
  }

  std::FILE* file_;
  std::unique_ptr<JOCTET[]> bytes_ = std::make_unique_for_overwrite<JOCTET[]>(kMostBytes);
};

}  // namespace bandloom::image
