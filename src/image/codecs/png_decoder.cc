#include <zlib-ng.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <sstream>
#include <string>
#include <utility>

#include "formats/files.h"
#include "image/codecs/codecs.h"
#include "image/codecs/png_session.h"

namespace bandloom::image {
namespace {

constexpr int64_t kMostMetadataBytes = 64 << 20;

void read_bytes(png_structp png, png_bytep data, size_t size) {
  auto* const file = static_cast<std::FILE*>(png_get_io_ptr(png));
  if (std::fread(data, 1, size, file) == size) return;
  if (std::ferror(file) != 0) formats::fail_with_errno();
  detail::fail("the file is cut short");
}

// ImageMagick and GIMP store EXIF as text: a name and a size on a line each, then hexadecimal
// digits.
Bytes exif_in_text(std::string_view kind, std::string_view chunk) {
  if (!chunk.starts_with("Raw profile type exif") && !chunk.starts_with("Raw profile type APP1")) {
    return {};
  }
  std::string text(chunk.substr(chunk.find('\0') + 1));
  if (kind == "zTXt" && !text.empty()) {
    size_t size = 1 << 20;
    std::string inflated(size, '\0');
    if (zng_uncompress(reinterpret_cast<uint8_t*>(inflated.data()), &size,
                       reinterpret_cast<const uint8_t*>(text.data()) + 1,
                       text.size() - 1) != Z_OK) {
      return {};
    }
    text = inflated.substr(0, size);
  }
  std::istringstream words(text);
  std::string name;
  size_t size = 0;
  words >> name >> size;
  Bytes exif;
  for (std::array<char, 2> digits{}; exif.size() < size && words >> digits[0] >> digits[1];) {
    std::from_chars(digits.data(), digits.data() + 2, exif.emplace_back(), 16);
  }
  const bool is_exif = exif.size() == size && size > 8 && (exif[0] == 'E' || exif[0] == exif[1]);
  return is_exif ? exif : Bytes();
}

class PngDecoder final : public Decoder {
 public:
  explicit PngDecoder(std::FILE* file) : file_(file) {
    read_other_chunks();
    if (fseeko(file, 0, SEEK_SET) != 0) formats::fail_with_errno();
    const auto& [png, info] = session_;
    png_set_read_fn(png, file, read_bytes);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_chunk_malloc_max(png, kMostMetadataBytes);
    // They are copied as they are, so there is no need to inflate them.
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER,
                                reinterpret_cast<png_const_bytep>("tEXt\0zTXt\0iTXt"), 3);
    png_read_info(png, info);
    shape.size = {png_get_image_height(png, info), png_get_image_width(png, info)};
    check_size(Format::png, shape.size);
    png_set_expand(png);
    png_set_swap(png);
    passes_ = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    shape.channels = png_get_channels(png, info);
    shape.dtype = png_get_bit_depth(png, info) == 16 ? DType::u16 : DType::u8;
    needs_whole = passes_ > 1;

    png_charp name = nullptr;
    png_bytep profile = nullptr;
    png_uint_32 size = 0;
    int method = 0;
    if (png_get_iCCP(png, info, &name, &method, &profile, &size) != 0) {
      metadata.icc_profile.assign(profile, profile + size);
      // The profile overrides these.
      std::erase_if(metadata.extras, [](const Extra& extra) { return extra.kind == "sRGB"; });
      for (Extra& extra : metadata.extras) {
        if (extra.kind == "gAMA" || extra.kind == "cHRM") extra.meaning.clear();
      }
    } else if (has_profile_) {
      warnings.emplace_back("its ICC profile is damaged or of other channels, and is left out");
    }
  }

  void read(const View& rows) override {
    const int64_t count = rows.layout.shape[0];
    for (int pass = 0; pass < passes_; ++pass) {
      for (int64_t y = 0; y < count; ++y) {
        png_read_row(session_.png, pipeline::row_of<png_byte>(rows, y), nullptr);
      }
    }
    rows_read_ += count;
    if (rows_read_ < shape.size.height) return;
    try {
      png_read_end(session_.png, nullptr);
    } catch (const Error&) {
      // Every pixel has been read, so a missing end costs nothing.
      if (std::feof(file_) == 0) throw;
    }
  }

 private:
  // libpng would show those after the pixels too late: EXIF may be there, and turn them.
  void read_other_chunks() {
    const int64_t end = formats::file_size(file_);
    int64_t kept = 0;
    std::array<png_byte, 8> head{};
    for (int64_t at = 8; at + std::ssize(head) <= end;) {
      formats::read_at(file_, at, head.data(), std::ssize(head));
      const int64_t size = png_get_uint_32(head.data());
      const std::string kind(head.begin() + 4, head.end());
      const int64_t first = std::exchange(at, at + size + 12) + 8;
      if (kind == "IEND" || at > end) return;
      if (kind == "iCCP") has_profile_ = true;
      if (kind == "acTL") warnings.emplace_back("only the first picture of its animation is read");
      constexpr std::array<std::string_view, 9> kKept{"eXIf", "pHYs", "tEXt", "zTXt", "iTXt",
                                                      "gAMA", "cHRM", "sRGB", "cICP"};
      if (std::ranges::count(kKept, kind) == 0) continue;
      kept += size + 12;
      if (kept > kMostMetadataBytes) detail::fail("its metadata is over the limit of 64 MiB");
      Bytes data(size);
      formats::read_at(file_, first, data.data(), size);
      keep(kind, std::move(data));
    }
  }

  void keep(const std::string& kind, Bytes data) {
    const std::string_view text(reinterpret_cast<const char*>(data.data()), data.size());
    const auto number = [&](size_t at) {
      return at + 4 <= data.size() ? static_cast<double>(png_get_uint_32(data.data() + at)) : 0;
    };
    if (kind == "eXIf") return metadata.adopt_exif(std::move(data));
    if (Bytes exif = exif_in_text(kind, text); !exif.empty()) {
      if (metadata.exif.empty()) metadata.adopt_exif(std::move(exif));
      return;
    }
    if (kind == "pHYs") {
      if (data.size() != 9 || number(0) == 0 || number(4) == 0) return;
      const double factor = data[8] == 1 ? kMetresPerInch : 1;
      metadata.density = {factor * number(0), factor * number(4), data[8] == 1};
      return;
    }
    if (kind == "iTXt" && text.starts_with(kPngXmpPrefix)) {
      metadata.xmp = text.substr(kPngXmpPrefix.size());
      return;
    }
    // Other formats are taken to be sRGB, which has this gamma and this red, in units of 1e-5.
    const bool is_srgb = kind == "sRGB" || (kind == "gAMA" && std::abs(number(0) - 45455) < 100) ||
                         (kind == "cHRM" && std::abs(number(8) - 64000) < 100);
    const char* const meaning = kind.ends_with("Xt") ? "PNG's text" : "PNG's colour space";
    metadata.extras.push_back({Format::png, kind, std::move(data), is_srgb ? "" : meaning});
  }

  std::FILE* file_;
  PngSession<false> session_;
  int passes_ = 1;
  bool has_profile_ = false;
  int64_t rows_read_ = 0;
};

}  // namespace

std::unique_ptr<Decoder> png_decoder(std::FILE* file) {
  return std::make_unique<PngDecoder>(file);
}

}  // namespace bandloom::image
