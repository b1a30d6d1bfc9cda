#include "image/image.h"

#include <algorithm>
#include <cctype>
#include <string>
#include <utility>

#include "core/checks.h"
#include "formats/files.h"
#include "image/codecs.h"

namespace bandloom::image {

using detail::fail;

Image::Image(int64_t height, int64_t width, int64_t channels, DType dtype)
    : layout(Layout::contiguous(dtype, {height, width, channels})) {
  check_fits_in_memory(static_cast<double>(layout.byte_count()), "the picture");
  pixels = Buffer(layout.byte_count());
}

ConstView Image::upright() const {
  ConstView seen = view();
  const auto flip = [&](int axis) {
    int64_t& stride = seen.layout.byte_strides[axis];
    seen.data = static_cast<const std::byte*>(seen.data) + (seen.layout.shape[axis] - 1) * stride;
    stride = -stride;
  };
  if (orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7) flip(0);
  if (orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8) flip(1);
  if (orientation >= 5) {
    std::swap(seen.layout.shape[0], seen.layout.shape[1]);
    std::swap(seen.layout.byte_strides[0], seen.layout.byte_strides[1]);
  }
  return seen;
}

Format format_for(const std::filesystem::path& path) {
  std::string extension = path.extension().string();
  std::ranges::transform(extension, extension.begin(),
                         [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  if (extension == ".png") return Format::png;
  if (extension == ".jpg" || extension == ".jpeg") return Format::jpeg;
  fail("cannot write '", path.string(), "': its name must end in .png, .jpg or .jpeg");
}

void check_size(Format format, int64_t height, int64_t width) {
  const int64_t limit = format == Format::png ? kMaxPngSide : kMaxJpegSide;
  if (std::max(height, width) > limit) {
    fail("a picture of ", width, 'x', height, " is too large: a ",
         format == Format::png ? "PNG" : "JPEG", " may have ", limit, " pixels a side");
  }
}

Image read_image(const std::filesystem::path& path) {
  return formats::reading(path, [&] {
    const formats::File file = formats::open_for_reading(path);
    // One byte tells the two apart, and can be put back even into a pipe.
    const int first = std::fgetc(file.get());
    if (std::ferror(file.get()) != 0) formats::fail_with_errno();
    if (first == EOF) fail("the file is empty");
    static_cast<void>(std::ungetc(first, file.get()));
    if (first == 0x89) return read_png(file.get());
    if (first == 0xFF) return read_jpeg(file.get());
    fail("it is neither a PNG nor a JPEG file");
  });
}

void write_image(const Image& image, const std::filesystem::path& path, int jpeg_quality) {
  const Format format = format_for(path);
  formats::writing(path, [&] {
    check_size(format, image.height(), image.width());
    formats::write_atomically(path, [&](std::FILE* file) {
      format == Format::png ? write_png(image, file) : write_jpeg(image, file, jpeg_quality);
    });
  });
}

}  // namespace bandloom::image
