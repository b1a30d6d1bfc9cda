#include "image/codecs/png_text.h"

#include <zlib-ng.h>

#include <array>
#include <charconv>
#include <sstream>

namespace bandloom::image {
namespace {

constexpr size_t kMostTextBytes = 64 << 20;

std::string inflated(std::string_view packed) {
  for (size_t room = 1 << 18; room <= kMostTextBytes; room *= 4) {
    std::string text(room, '\0');
    size_t size = room;
    const int status =
        zng_uncompress(reinterpret_cast<uint8_t*>(text.data()), &size,
                       reinterpret_cast<const uint8_t*>(packed.data()), packed.size());
    if (status == Z_OK) return text.substr(0, size);
    if (status != Z_BUF_ERROR || size < room) break;
  }
  return {};
}

// After the keyword, zTXt has a method; iTXt has a flag, a method, a language and a translation.
std::string text_after_keyword(std::string_view kind, std::string_view chunk) {
  const auto skip = [&](size_t count) { chunk.remove_prefix(std::min(count, chunk.size())); };
  const auto skip_string = [&] { skip(std::min(chunk.find('\0'), chunk.size()) + 1); };
  skip_string();
  if (kind == "tEXt" || chunk.empty()) return std::string(chunk);
  const bool is_packed = kind == "zTXt" || chunk[0] != 0;
  skip(kind == "zTXt" ? 1 : 2);
  if (kind == "iTXt") {
    skip_string();
    skip_string();
  }
  return is_packed ? inflated(chunk) : std::string(chunk);
}

// ImageMagick and GIMP write a name and a size on a line each, and then hexadecimal digits.
Bytes raw_profile(const std::string& text) {
  std::istringstream words(text);
  std::string name;
  size_t size = 0;
  words >> name >> size;
  Bytes bytes;
  for (std::array<char, 2> digits{}; bytes.size() < size && words >> digits[0] >> digits[1];) {
    std::from_chars(digits.data(), digits.data() + 2, bytes.emplace_back(), 16);
  }
  return bytes.size() == size ? bytes : Bytes();
}

std::string_view keyword_of(std::string_view kind, std::string_view chunk) {
  return kind.ends_with("Xt") ? chunk.substr(0, chunk.find('\0')) : "";
}

}  // namespace

Bytes exif_in_text(std::string_view kind, std::string_view chunk) {
  const std::string_view keyword = keyword_of(kind, chunk);
  if (keyword != "Raw profile type exif" && keyword != "Raw profile type APP1") return {};
  const Bytes exif = raw_profile(text_after_keyword(kind, chunk));
  return exif.size() > 8 && (exif[0] == 'E' || exif[0] == exif[1]) ? exif : Bytes();
}

std::string xmp_in_text(std::string_view kind, std::string_view chunk) {
  const std::string_view keyword = keyword_of(kind, chunk);
  if (keyword == "XML:com.adobe.xmp") return text_after_keyword(kind, chunk);
  if (keyword != "Raw profile type xmp") return {};
  const Bytes xmp = raw_profile(text_after_keyword(kind, chunk));
  return {xmp.begin(), xmp.end()};
}

}  // namespace bandloom::image
