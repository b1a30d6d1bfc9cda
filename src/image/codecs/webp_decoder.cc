#include <webp/decode.h>
#include <webp/demux.h>

#include <algorithm>
#include <cstring>

#include "core/checks.h"
#include "core/memory_limit.h"
#include "formats/files.h"
#include "image/codecs/codecs.h"
#include "image/codecs/webp_quality.h"
#include "pipeline/damage.h"

namespace bandloom::image {
namespace {

using detail::fail;

class WebpDecoder final : public Decoder {
 public:
  explicit WebpDecoder(std::FILE* file) {
    const int64_t size = std::min<int64_t>(formats::file_size(file), UINT32_MAX);
    check_fits_in_memory(static_cast<double>(size), "the file");
    bytes_.resize(size);
    formats::read_at(file, 0, bytes_.data(), size);
    const WebPData data{bytes_.data(), bytes_.size()};
    WebPDemuxState state = WEBP_DEMUX_PARSE_ERROR;
    const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> demuxer(
        WebPDemuxPartial(&data, &state), WebPDemuxDelete);
    if (state != WEBP_DEMUX_PARSE_ERROR && state != WEBP_DEMUX_DONE) fail("the file is cut short");
    if (!demuxer || WebPDemuxGetFrame(demuxer.get(), 1, &frame_) == 0)
      fail("the WebP file is damaged");

    shape.size = {WebPDemuxGetI(demuxer.get(), WEBP_FF_CANVAS_HEIGHT),
                  WebPDemuxGetI(demuxer.get(), WEBP_FF_CANVAS_WIDTH)};
    // An animation's first frame may cover only a part of its canvas.
    fills_canvas_ = shape.size == pipeline::Size{frame_.height, frame_.width};
    shape.channels = frame_.has_alpha != 0 || !fills_canvas_ ? 4 : 3;
    needs_whole = true;
    coarseness = pipeline::coarseness_of_quality(
        webp_quality({frame_.fragment.bytes, frame_.fragment.size}).value_or(100));
    if (frame_.num_frames > 1) leave_out("only the first picture of its animation is read");

    const auto chunk = [&](const char* kind) {
      WebPChunkIterator found{};
      WebPDemuxGetChunk(demuxer.get(), kind, 1, &found);
      return Bytes(found.chunk.bytes, found.chunk.bytes + found.chunk.size);
    };
    metadata.icc_profile = chunk("ICCP");
    metadata.adopt_exif(chunk("EXIF"));
    const Bytes xmp = chunk("XMP ");
    metadata.xmp.assign(xmp.begin(), xmp.end());
  }

  void read(const View& rows) override {
    const int64_t bytes = rows.layout.byte_count();
    if (!fills_canvas_) std::memset(rows.data, 0, bytes);
    const int64_t first = frame_.y_offset * shape.row_bytes() + frame_.x_offset * shape.channels;
    const auto decode = shape.has_alpha() ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
    if (decode(frame_.fragment.bytes, frame_.fragment.size,
               static_cast<uint8_t*>(rows.data) + first, bytes - first,
               static_cast<int>(shape.row_bytes())) == nullptr) {
      fail("the WebP file is damaged");
    }
  }

 private:
  Bytes bytes_;
  WebPIterator frame_{};  ///< points into them
  bool fills_canvas_ = true;
};

}  // namespace

std::unique_ptr<Decoder> webp_decoder(std::FILE* file) {
  return std::make_unique<WebpDecoder>(file);
}

}  // namespace bandloom::image
