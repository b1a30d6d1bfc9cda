// libwebp encodes only whole pictures.
#include <webp/encode.h>
#include <webp/mux.h>

#include <new>

#include "core/checks.h"
#include "formats/files.h"
#include "image/codecs/codecs.h"

namespace bandloom::image {
namespace {

constexpr int kLosslessQuality = 100;
// Of 0 to 6. The default of 4 takes over twice as long for a few percent.
constexpr int kEffort = 2;

class WebpEncoder final : public Encoder {
 public:
  explicit WebpEncoder(const Encoding& encoding) : encoding_(encoding) {
    WebPMemoryWriterInit(&written_);
    if (WebPPictureInit(&picture_) == 0) detail::fail("libwebp could not be started");
    picture_.use_argb = 1;
    picture_.width = static_cast<int>(encoding.shape.size.width);
    picture_.height = static_cast<int>(encoding.shape.size.height);
    picture_.writer = WebPMemoryWrite;
    picture_.custom_ptr = &written_;
    if (WebPPictureAlloc(&picture_) == 0) throw std::bad_alloc();
  }
  WebpEncoder(const WebpEncoder&) = delete;
  WebpEncoder& operator=(const WebpEncoder&) = delete;
  ~WebpEncoder() override {
    WebPPictureFree(&picture_);
    WebPMemoryWriterClear(&written_);
    WebPDataClear(&assembled_);
  }

  void write(const ConstView& rows) override {
    const pipeline::PictureShape& shape = encoding_.shape;
    const int64_t step = shape.colours() == 3 ? 1 : 0;
    const auto* pixel = static_cast<const uint8_t*>(rows.data);
    for (int64_t y = 0; y < rows.layout.shape[0]; ++y) {
      uint32_t* const row = picture_.argb + next_row_++ * picture_.argb_stride;
      for (int64_t x = 0; x < shape.size.width; ++x, pixel += shape.channels) {
        const uint32_t alpha = shape.has_alpha() ? pixel[shape.channels - 1] : 255;
        row[x] = alpha << 24 | pixel[0] << 16 | pixel[step] << 8 | pixel[2 * step];
      }
    }
  }

  void finish() override {
    WebPConfig config;
    if (WebPConfigInit(&config) == 0) detail::fail("libwebp could not be started");
    config.quality = static_cast<float>(encoding_.quality);
    config.method = kEffort;
    config.thread_level = encoding_.threads > 1 ? 1 : 0;
    if (encoding_.quality == kLosslessQuality) {
      config.exact = WebPConfigLosslessPreset(&config, 1);
    }
    if (WebPEncode(&config, &picture_) == 0) {
      if (picture_.error_code == VP8_ENC_ERROR_OUT_OF_MEMORY) throw std::bad_alloc();
      detail::fail("the picture has too much detail for WebP at this size and quality");
    }

    const WebPData image{written_.mem, written_.size};
    const std::unique_ptr<WebPMux, decltype(&WebPMuxDelete)> muxer(WebPMuxCreate(&image, 0),
                                                                   WebPMuxDelete);
    const auto add = [&](const char* kind, const auto& bytes) {
      const WebPData data{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
      return bytes.empty() || WebPMuxSetChunk(muxer.get(), kind, &data, 0) == WEBP_MUX_OK;
    };
    const Metadata& metadata = encoding_.metadata;
    if (!muxer || !add("ICCP", metadata.icc_profile) || !add("EXIF", metadata.exif) ||
        !add("XMP ", metadata.xmp) || WebPMuxAssemble(muxer.get(), &assembled_) != WEBP_MUX_OK) {
      throw std::bad_alloc();
    }
    formats::write_all(encoding_.file, assembled_.bytes, static_cast<int64_t>(assembled_.size));
  }

 private:
  Encoding encoding_;
  WebPPicture picture_{};
  WebPMemoryWriter written_{};
  WebPData assembled_{};
  int64_t next_row_ = 0;
};

}  // namespace

std::unique_ptr<Encoder> webp_encoder(const Encoding& encoding) {
  return std::make_unique<WebpEncoder>(encoding);
}

}  // namespace bandloom::image
