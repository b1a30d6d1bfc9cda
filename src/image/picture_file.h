// A picture that is decoded as its rows are asked for.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "image/codecs/codecs.h"
#include "image/streams.h"

namespace bandloom::image {

/// It is upright. A turned or interlaced picture is held whole. Errors name the file.
class PictureFile final : public pipeline::RowSource {
 public:
  /// Reads only the header. Throws Error if it claims more than `max_pixels`.
  explicit PictureFile(Input input, int64_t max_pixels = kDefaultMaxPixels);

  void read(const View& rows) override;
  std::optional<ConstView> whole() override;
  /// Decodes all of it, before any row has been read.
  ConstView load();

  const Metadata& metadata() const { return decoder_->metadata; }
  const Warnings& warnings() const { return decoder_->warnings; }
  bool has_more() const { return decoder_->has_more; }
  double coarseness() const { return decoder_->coarseness; }

 private:
  std::string context_;
  formats::File file_;
  std::unique_ptr<Decoder> decoder_;
  pipeline::RowBuffer pixels_;
  pipeline::Source loaded_;
};

}  // namespace bandloom::image
