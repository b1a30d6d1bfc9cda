#include "image/write_picture.h"

#include <algorithm>
#include <array>
#include <exception>

#include "core/checks.h"
#include "image/background.h"
#include "image/codecs/codecs.h"
#include "image/source_errors.h"
#include "image/streams.h"

namespace bandloom::image {
namespace {

std::unique_ptr<Encoder> encoder_for(Format format, const Encoding& encoding, Warnings& warnings) {
  if (format == Format::tiff) return tiff_encoder(encoding, warnings);
  if (format == Format::webp) return webp_encoder(encoding);
  return format == Format::jpeg ? jpeg_encoder(encoding, warnings) : png_encoder(encoding);
}

}  // namespace

Warnings write_picture(pipeline::RowSource& rows, Metadata metadata,
                       const std::filesystem::path& path, const WriteOptions& options) {
  const pipeline::PictureShape& shape = rows.shape;
  Warnings warnings;
  metadata.fit(options.format, shape.colours(), warnings);
  SourceErrors source_errors;
  source_errors.writing(writing_context(path), [&] {
    check_size(options.format, shape.size);
    write_output(path, options.existing, true, [&](std::FILE* file) {
      const auto encoder = encoder_for(
          options.format, {file, shape, metadata, options.quality, options.threads}, warnings);
      std::array<pipeline::RowBuffer, 2> buffers;
      Background background(options.threads > 1);
      const int64_t step = rows.slab_rows();
      for (int64_t y = 0; y < shape.size.height; y += step) {
        const View slab =
            buffers.at(y / step % 2).rows(shape, std::min(step, shape.size.height - y));
        source_errors.reading([&] { rows.read(slab); });
        background.start([&encoder, slab] { encoder->write(slab); });
      }
      background.wait();
      encoder->finish();
    });
  });
  return warnings;
}

}  // namespace bandloom::image
