#include "image/format.h"

#include <algorithm>
#include <array>
#include <string>

#include "core/checks.h"
#include "formats/lower_case.h"

namespace bandloom::image {
namespace {

using namespace std::string_view_literals;
using detail::fail;

// In the order of `Format`.
constexpr std::array kTraits{FormatTraits{"PNG", "png", 1'000'000, DType::u16},
                             FormatTraits{"JPEG", "jpg", 65'500, DType::u8},
                             FormatTraits{"WebP", "webp", 16'383, DType::u8},
                             FormatTraits{"TIFF", "tif", 1'000'000, DType::f32},
                             FormatTraits{"Y4M", "y4m", 32'768, DType::u16}};

void refuse_known_formats(std::string_view bytes) {
  const auto refuse = [](const char* what, const char* command) {
    fail("it is ", what, ", which is not read; convert it first, as with `", command, '`');
  };
  if (bytes.size() >= 12 && bytes.substr(4, 4) == "ftyp") {
    const auto has = [&](std::string_view brand) { return bytes.find(brand, 8) != bytes.npos; };
    if (has("avif") || has("avis")) refuse("an AVIF picture", "avifdec in.avif out.png");
    if (has("hei") || has("hev") || has("mif1") || has("msf1")) {
      refuse("a HEIC picture", "heif-convert in.heic out.png");
    }
  }
  if (bytes.starts_with("GIF8")) refuse("a GIF picture", "magick in.gif out.png");
  if (bytes.starts_with("BM") && bytes.size() >= 18 && bytes.substr(15, 3) == "\0\0\0"sv) {
    refuse("a BMP picture", "magick in.bmp out.png");
  }
  if (bytes.starts_with("\xFF\x0A") || bytes.starts_with("\0\0\0\x0CJXL "sv)) {
    refuse("a JPEG XL picture", "djxl in.jxl out.png");
  }
}

}  // namespace

const FormatTraits& traits_of(Format format) {
  return kTraits.at(static_cast<size_t>(format));
}

std::optional<Format> format_named(std::string_view name) {
  const std::string lower = formats::lower_case(name);
  if (lower == "jpeg" || lower == "jpe" || lower == "jfif") return Format::jpeg;
  if (lower == "tiff") return Format::tiff;
  const auto* const found = std::ranges::find(kTraits, lower, &FormatTraits::extension);
  if (found == kTraits.end()) return std::nullopt;
  return static_cast<Format>(found - kTraits.begin());
}

std::optional<Format> format_of_name(const std::filesystem::path& path) {
  if (!path.has_extension()) return std::nullopt;
  return format_named(path.extension().string().substr(1));
}

std::optional<Format> format_of_content(std::string_view first_bytes) {
  if (first_bytes.starts_with("\x89PNG")) return Format::png;
  if (first_bytes.starts_with("\xFF\xD8")) return Format::jpeg;
  if (first_bytes.starts_with("RIFF") && first_bytes.find("WEBP") == 8) return Format::webp;
  if (first_bytes.starts_with("YUV4MPEG2")) return Format::y4m;
  for (const std::string_view signature : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (first_bytes.starts_with(signature)) return Format::tiff;
  }
  refuse_known_formats(first_bytes);
  return std::nullopt;
}

void check_size(Format format, pipeline::Size size) {
  const FormatTraits& traits = traits_of(format);
  if (std::max(size.height, size.width) > traits.max_side) {
    fail("a picture of ", size.width, 'x', size.height, " is too large: a ", traits.name,
         " may have ", traits.max_side, " pixels a side");
  }
}

DType stored_type(Format format, DType dtype) {
  const DType deepest = traits_of(format).deepest;
  return size_of(dtype) <= size_of(deepest) ? dtype : deepest;
}

void check_pixels(pipeline::Size size, double limit) {
  if (size.pixels() > limit) {
    fail("a picture of ", size.width, 'x', size.height, " is too large: the limit is ", limit,
         " pixels, and --max-pixels raises it (in Python, max_pixels)");
  }
}

}  // namespace bandloom::image
