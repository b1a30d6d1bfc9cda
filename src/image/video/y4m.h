// YUV4MPEG2: a line of text, and then frames of planes, each after a line of its own.
#pragma once

#include <array>
#include <cstdio>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/rows.h"

namespace bandloom::image {

/// Along one axis.
struct Subsampling {
  int64_t factor = 1;
  /// A chroma sample lies on the first of its luma samples, and not amid them.
  bool is_cosited = false;

  /// In luma pixels, how far before the picture's edge that of chroma is.
  double lead() const { return is_cosited ? static_cast<double>(factor - 1) / 2 : 0; }
};

struct Y4mHeader {
  /// Of the line without its end. Throws Error if it is damaged, or the video interlaced.
  static Y4mHeader parse(std::string_view line);

  /// With the end of the line.
  std::string text() const;
  /// The picture keeps its proportions on the screen.
  Y4mHeader resized(pipeline::Size other) const;

  DType dtype() const { return bits == 8 ? DType::u8 : DType::u16; }
  pipeline::Size chroma_size() const;
  int64_t frame_bytes() const;
  /// Luma is 0. Gapless (H, W).
  View plane(std::byte* frame, int index) const;
  /// To what `bits` hold.
  void clamp_levels(std::byte* frame) const;

  pipeline::Size size;
  int bits = 8;
  bool has_chroma = true;
  /// Down, and across.
  std::array<Subsampling, 2> subsampling{};
  std::optional<bool> is_full_range;
  /// A pixel's width and height; 0:0 if it is unknown.
  std::optional<std::array<int64_t, 2>> aspect;
  /// The frame rate, the colour format and whatever else there is, as they were written.
  std::vector<std::string> other_fields;
};

class Y4mReader {
 public:
  /// `first_bytes` have been read from the file already.
  Y4mReader(std::FILE* file, std::string first_bytes);

  const Y4mHeader& header() const { return header_; }
  /// False at the end. Throws Error if the frame is cut short.
  bool read_frame(std::span<std::byte> frame);

 private:
  size_t read(void* data, size_t bytes);
  std::optional<std::string> read_line();

  std::FILE* file_;
  std::string unread_;
  int64_t frames_ = 0;
  Y4mHeader header_;
};

}  // namespace bandloom::image
