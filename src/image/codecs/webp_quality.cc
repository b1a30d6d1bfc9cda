// libwebp does not tell a frame's quantisers, so this reads the header of RFC 6386, section 19.2.
#include "image/codecs/webp_quality.h"

#include <algorithm>
#include <cmath>
#include <string_view>

namespace bandloom::image {
namespace {

constexpr size_t kChunkHeader = 8;
constexpr size_t kKeyFrameHeader = 10;

// VP8's arithmetic decoder, for bits that are as likely 0 as 1. Zeros follow the data.
class EvenBits {
 public:
  explicit EvenBits(std::span<const uint8_t> data) : data_(data) {
    for (int i = 0; i < 8; ++i) shift();
  }

  int number(int bits) {
    int result = 0;
    while (bits-- > 0) {
      const unsigned split = 1 + (range_ - 1) / 2;
      const bool is_set = value_ >= split;
      value_ -= is_set ? split : 0;
      for (range_ = is_set ? range_ - split : split; range_ < 128; range_ *= 2) shift();
      result = 2 * result + (is_set ? 1 : 0);
    }
    return result;
  }
  bool flag() { return number(1) != 0; }
  /// After a flag that says whether it is there, and before its sign.
  int optional_signed(int bits) {
    if (!flag()) return 0;
    const int size = number(bits);
    return flag() ? -size : size;
  }

 private:
  void shift() {
    const unsigned byte = place_ / 8 < data_.size() ? data_[place_ / 8] : 0;
    value_ = 2 * value_ + (byte >> (7 - place_++ % 8) & 1);
  }

  std::span<const uint8_t> data_;
  size_t place_ = 0;
  unsigned range_ = 255;
  unsigned value_ = 0;
};

// The mean over the segments, from 0 to 127.
double quantiser_index(EvenBits bits) {
  bits.number(2);
  bool is_absolute = false;
  double of_segments = 0;
  if (bits.flag()) {
    const bool has_map = bits.flag();
    if (bits.flag()) {
      is_absolute = bits.flag();
      for (int i = 0; i < 4; ++i) of_segments += bits.optional_signed(7) / 4.0;
      for (int i = 0; i < 4; ++i) bits.optional_signed(6);
    }
    for (int i = 0; i < 3 && has_map; ++i) bits.number(bits.flag() ? 8 : 0);
  }
  // The loop filter, and then the number of partitions.
  bits.number(10);
  if (const bool adjusts = bits.flag(); adjusts && bits.flag()) {
    for (int i = 0; i < 8; ++i) bits.optional_signed(6);
  }
  bits.number(2);
  return std::clamp(of_segments + (is_absolute ? 0 : bits.number(7)), 0.0, 127.0);
}

}  // namespace

std::optional<double> webp_quality(std::span<const uint8_t> chunks) {
  while (chunks.size() > kChunkHeader + kKeyFrameHeader) {
    if (std::ranges::equal(chunks.first(4), std::string_view("VP8 "))) {
      const double index =
          quantiser_index(EvenBits(chunks.subspan(kChunkHeader + kKeyFrameHeader)));
      // The inverse of the encoder's curve.
      const double share = std::pow(1 - index / 127, 3);
      return std::max(100 * (share < 0.5 ? 1.5 * share : (share + 1) / 2), 1.0);
    }
    size_t bytes = 0;
    for (size_t i = kChunkHeader; i-- > 4;) bytes = bytes << 8 | chunks[i];
    chunks = chunks.subspan(std::min(kChunkHeader + bytes + bytes % 2, chunks.size()));
  }
  return std::nullopt;
}

}  // namespace bandloom::image
