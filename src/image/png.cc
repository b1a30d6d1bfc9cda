#include <png.h>

#include <array>

#include "core/checks.h"
#include "formats/files.h"
#include "image/codecs.h"

namespace bandloom::image {
namespace {

// On photos, higher levels take several times as long for a few percent.
constexpr int kCompressionLevel = 3;

[[noreturn]] void throw_error(png_structp /*png*/, png_const_charp message) {
  detail::fail("PNG: ", message);
}

void ignore_warning(png_structp /*png*/, png_const_charp /*message*/) {}

void read_bytes(png_structp png, png_bytep data, size_t size) {
  auto* const file = static_cast<std::FILE*>(png_get_io_ptr(png));
  if (std::fread(data, 1, size, file) == size) return;
  if (std::ferror(file) != 0) formats::fail_with_errno();
  detail::fail("the file is cut short");
}

void write_bytes(png_structp png, png_bytep data, size_t size) {
  if (std::fwrite(data, 1, size, static_cast<std::FILE*>(png_get_io_ptr(png))) != size) {
    formats::fail_with_errno();
  }
}

template <bool kWrites>
struct Session {
  png_structp png = (kWrites ? png_create_write_struct : png_create_read_struct)(
      PNG_LIBPNG_VER_STRING, nullptr, throw_error, ignore_warning);
  png_infop info = png_create_info_struct(png);

  Session() {
    if (info == nullptr) detail::fail("libpng could not be started");
    // Common programs write sRGB profiles that libpng calls incorrect.
    png_set_option(png, PNG_SKIP_sRGB_CHECK_PROFILE, PNG_OPTION_ON);
    png_set_benign_errors(png, 1);
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() {
    kWrites ? png_destroy_write_struct(&png, &info) : png_destroy_read_struct(&png, &info, nullptr);
  }
};

ColourSpace read_colour_space(png_structp png, png_infop info) {
  ColourSpace space;
  png_charp name = nullptr;
  png_bytep profile = nullptr;
  png_uint_32 size = 0;
  int value = 0;
  if (png_get_iCCP(png, info, &name, &value, &profile, &size) != 0) {
    space.icc_profile.assign(profile, profile + size);
    return space;
  }
  if (png_get_sRGB(png, info, &value) != 0) space.srgb_intent = value;
  if (png_get_gAMA_fixed(png, info, &value) != 0) space.gamma = value;
  std::array<png_fixed_point, 8> xy{};
  if (png_get_cHRM_fixed(png, info, xy.data(), &xy[1], &xy[2], &xy[3], &xy[4], &xy[5], &xy[6],
                         &xy[7]) != 0) {
    space.chromaticities.assign(xy.begin(), xy.end());
  }
  return space;
}

void write_colour_space(png_structp png, png_infop info, const ColourSpace& space) {
  if (!space.icc_profile.empty()) {
    png_set_iCCP(png, info, "ICC profile", PNG_COMPRESSION_TYPE_BASE, space.icc_profile.data(),
                 static_cast<png_uint_32>(space.icc_profile.size()));
  }
  if (space.srgb_intent) png_set_sRGB(png, info, *space.srgb_intent);
  if (space.gamma) png_set_gAMA_fixed(png, info, *space.gamma);
  if (const auto& xy = space.chromaticities; !xy.empty()) {
    png_set_cHRM_fixed(png, info, xy[0], xy[1], xy[2], xy[3], xy[4], xy[5], xy[6], xy[7]);
  }
}

}  // namespace

Image read_png(std::FILE* file) {
  const Session<false> session;
  const auto& [png, info] = session;
  png_set_read_fn(png, file, read_bytes);
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  png_read_info(png, info);
  check_size(Format::png, png_get_image_height(png, info), png_get_image_width(png, info));
  png_set_expand(png);
  png_set_swap(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);

  Image image(png_get_image_height(png, info), png_get_image_width(png, info),
              png_get_channels(png, info),
              png_get_bit_depth(png, info) == 16 ? DType::u16 : DType::u8);
  for (int pass = 0; pass < passes; ++pass) {
    for (int64_t y = 0; y < image.height(); ++y) png_read_row(png, image.row(y), nullptr);
  }
  try {
    png_read_end(png, info);
  } catch (const Error&) {
    // Every pixel has been read, so a missing end costs nothing.
    if (std::feof(file) == 0) throw;
  }
  image.colour_space = read_colour_space(png, info);
  png_bytep exif = nullptr;
  png_uint_32 size = 0;
  if (png_get_eXIf_1(png, info, &size, &exif) != 0)
    image.orientation = exif_orientation({exif, size});
  return image;
}

void write_png(const Image& image, std::FILE* file) {
  constexpr std::array kColourTypes{PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                    PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
  const Session<true> session;
  const auto& [png, info] = session;
  png_set_write_fn(png, file, write_bytes, nullptr);
  png_set_compression_level(png, kCompressionLevel);
  png_set_IHDR(png, info, static_cast<png_uint_32>(image.width()),
               static_cast<png_uint_32>(image.height()), image.layout.dtype == DType::u16 ? 16 : 8,
               kColourTypes.at(image.channels() - 1), PNG_INTERLACE_NONE,
               PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  write_colour_space(png, info, image.colour_space);
  png_write_info(png, info);
  png_set_swap(png);
  for (int64_t y = 0; y < image.height(); ++y) png_write_row(png, image.row(y));
  png_write_end(png, nullptr);
}

}  // namespace bandloom::image
