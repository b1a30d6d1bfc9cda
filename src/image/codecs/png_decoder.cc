#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>
#include <utility>

#include "formats/files.h"
#include "image/codecs/codecs.h"
#include "image/codecs/png_session.h"
#include "image/codecs/png_text.h"

namespace bandloom::image {
namespace {

constexpr int64_t kMostMetadataBytes = 64 << 20;

void read_bytes(png_structp png, png_bytep data, size_t size) {
  auto* const file = static_cast<std::FILE*>(png_get_io_ptr(png));
  if (std::fread(data, 1, size, file) == size) return;
  if (std::ferror(file) != 0) formats::fail_with_errno();
  detail::fail("the file is cut short");
}

// Other formats are taken to be sRGB. The chunks have numbers of 4 bytes, in units of 1e-5.
bool says_srgb(std::string_view kind, const Bytes& data) {
  const auto holds = [&](std::initializer_list<int64_t> numbers) {
    size_t at = 0;
    return data.size() == 4 * numbers.size() && std::ranges::all_of(numbers, [&](int64_t number) {
             const uint8_t* const bytes = &data[4 * at++];
             return std::abs(png_get_uint_32(bytes) - number) < 100;
           });
  };
  if (kind == "gAMA") return holds({45455});
  if (kind == "cHRM") return holds({31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000});
  return kind == "sRGB" || (kind == "cICP" && data == Bytes{1, 13, 0, 1});
}

class PngDecoder final : public Decoder {
 public:
  PngDecoder(std::FILE* file, const DecodeOptions& options) : file_(file) {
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
    options.keeps_indices ? png_set_packing(png) : png_set_expand(png);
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
      override_gamma_and_primaries();
    } else if (has_profile_) {
      warnings.emplace_back("its ICC profile is damaged or of other channels, and is left out");
    }
    if (std::ranges::count(metadata.extras, "sRGB", &Extra::kind) > 0)
      override_gamma_and_primaries();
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
  void override_gamma_and_primaries() {
    for (Extra& extra : metadata.extras) {
      if (extra.kind != "gAMA" && extra.kind != "cHRM") continue;
      extra.meaning.clear();
      extra.sets_colours = false;
    }
  }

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
      // Less cannot be a picture or a video.
      constexpr int64_t kLeastTrailer = 64;
      if (kind == "IEND" && end - at >= kLeastTrailer && !is_padding(at, end)) {
        leave_out("what follows the picture in its file is left out");
      }
      if (kind == "IEND" || at > end) return;
      if (kind == "iCCP") has_profile_ = true;
      if (kind == "caBX") warnings.emplace_back(kCredentialsWarning);
      if (kind == "acTL") leave_out("only the first picture of its animation is read");
      constexpr std::array<std::string_view, 13> kKept{"eXIf", "pHYs", "tEXt", "zTXt", "iTXt",
                                                       "gAMA", "cHRM", "sRGB", "cICP", "mDCV",
                                                       "cLLI", "mDCv", "cLLi"};
      if (std::ranges::count(kKept, kind) == 0) continue;
      kept += size + 12;
      if (kept > kMostMetadataBytes) detail::fail("its metadata is over the limit of 64 MiB");
      Bytes data(size);
      formats::read_at(file_, first, data.data(), size);
      keep(kind, std::move(data));
    }
  }

  bool is_padding(int64_t at, int64_t end) const {
    std::string bytes(std::min<int64_t>(end - at, 4096), '\0');
    formats::read_at(file_, at, bytes.data(), std::ssize(bytes));
    return bytes.find_first_not_of(bytes[0]) == std::string::npos;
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
    if (std::string xmp = xmp_in_text(kind, text); !xmp.empty()) {
      metadata.xmp = std::move(xmp);
      return;
    }
    const bool is_text = kind.ends_with("Xt");
    const bool is_light = kind.starts_with("mDC") || kind.starts_with("cLL");
    const bool sets_colours = !is_text && !is_light && !says_srgb(kind, data);
    const char* const meaning = is_text        ? "PNG's text"
                                : is_light     ? "PNG's HDR light levels"
                                : sets_colours ? "PNG's colour space"
                                               : "";
    metadata.extras.push_back({Format::png, kind, std::move(data), meaning, sets_colours});
  }

  std::FILE* file_;
  PngSession<false> session_;
  int passes_ = 1;
  bool has_profile_ = false;
  int64_t rows_read_ = 0;
};

}  // namespace

std::unique_ptr<Decoder> png_decoder(std::FILE* file, const DecodeOptions& options) {
  return std::make_unique<PngDecoder>(file, options);
}

}  // namespace bandloom::image
