#include "image/codecs/tiff_checksums.h"

#include <unistd.h>
#include <zlib-ng.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "core/checks.h"
#include "formats/files.h"

namespace bandloom::image {

void check_deflated(const TiffSession& tiff, std::FILE* file, uint32_t strip_or_tile) {
  constexpr uint64_t kPieceBytes = 1 << 16;
  // A last strip may be padded to as many rows as the others have, but not without end.
  constexpr uint64_t kMostPadding = 64 << 20;
  TIFF* const handle = tiff.get();
  const uint64_t full = TIFFIsTiled(handle) != 0 ? TIFFTileSize64(handle) : TIFFStripSize64(handle);
  uint64_t offset = TIFFGetStrileOffset(handle, strip_or_tile);
  uint64_t left = TIFFGetStrileByteCount(handle, strip_or_tile);
  zng_stream stream{};
  if (zng_inflateInit(&stream) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<zng_stream, decltype(&zng_inflateEnd)> closer(&stream, zng_inflateEnd);
  std::vector<uint8_t> in(std::min(left, kPieceBytes));
  std::vector<uint8_t> out(std::min(full + 1, kPieceBytes));
  int status = Z_OK;
  while (status == Z_OK && stream.total_out <= full + kMostPadding) {
    if (stream.avail_in == 0) {
      const ssize_t count =
          pread(fileno(file), in.data(), std::min(left, kPieceBytes), static_cast<off_t>(offset));
      if (count < 0) formats::fail_with_errno();
      if (count == 0 && left > 0) detail::fail("the file is cut short");
      if (tiff.field<uint16_t>(TIFFTAG_FILLORDER) == FILLORDER_LSB2MSB) {
        TIFFReverseBits(in.data(), count);
      }
      offset += count;
      left -= count;
      stream.next_in = in.data();
      stream.avail_in = count;
    }
    stream.next_out = out.data();
    stream.avail_out = out.size();
    status = zng_inflate(&stream, Z_NO_FLUSH);
  }
  // Some writers never end the stream. It has then stopped right after a whole row.
  const uint64_t row = TIFFIsTiled(handle) != 0 ? full : TIFFScanlineSize64(handle);
  const bool is_unended =
      status == Z_BUF_ERROR && stream.total_out <= full && row > 0 && stream.total_out % row == 0;
  if (status != Z_STREAM_END && !is_unended) {
    detail::fail("the file is damaged: its compressed pixels fail their check");
  }
}

}  // namespace bandloom::image
