// A picture that is decoded as its rows are asked for.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "bandloom/resize_options.h"
#include "image/codecs/codecs.h"
#include "image/streams.h"

namespace bandloom::image {

/// A turned or interlaced picture is held whole. Errors name the file.
class PictureFile final : public pipeline::RowSource {
 public:
  /// Reads only the header. Throws Error if it claims too many pixels.
  explicit PictureFile(Input input, const DecodeOptions& options = {});

  /// As `Decoder`'s. The first moves `box` along, which is in pixels, of rows and of columns.
  int shrink(double most, std::vector<Interval>& box);
  Region narrow(const Region& wanted);

  void read(const View& rows) override;
  std::optional<ConstView> whole() override;
  /// Decodes all of it, before any row has been read.
  ConstView load();

  const Metadata& metadata() const { return decoder_->metadata; }
  const Warnings& warnings() const { return decoder_->warnings; }
  bool has_more() const { return decoder_->has_more; }
  double coarseness() const { return decoder_->coarseness; }

 private:
  void take_shape();

  int orientation_ = 1;
  std::string context_;
  formats::File file_;
  std::unique_ptr<Decoder> decoder_;
  pipeline::RowBuffer pixels_;
  pipeline::Source loaded_;
};

}  // namespace bandloom::image
