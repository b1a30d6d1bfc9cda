#include "image/codecs/tiff_session.h"

#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstdarg>
#include <memory>

#include "core/checks.h"
#include "formats/files.h"

namespace bandloom::image {
namespace {

constexpr size_t kMostWarningBytes = 1 << 16;

// The format is libtiff's own.
std::string formatted(const char* format, va_list arguments) {
  std::array<char, 512> text{};
  static_cast<void>(std::vsnprintf(text.data(), text.size(), format, arguments));
  return text.data();
}

}  // namespace

TiffSession::TiffSession(std::FILE* file, const char* mode) : file_(file) {
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
      TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
  if (!options) throw std::bad_alloc();
  TIFFOpenOptionsSetErrorHandlerExtR(
      options.get(),
      [](TIFF*, void* self, const char*, const char* format, va_list arguments) {
        if (of(self).error_.empty()) of(self).error_ = formatted(format, arguments);
        return 1;
      },
      this);
  TIFFOpenOptionsSetWarningHandlerExtR(
      options.get(),
      [](TIFF*, void* self, const char*, const char* format, va_list arguments) {
        if (of(self).warnings_.size() < kMostWarningBytes)
          of(self).warnings_ += formatted(format, arguments);
        return 1;
      },
      this);
  const auto read = [](thandle_t self, void* data, tmsize_t size) {
    const auto count = static_cast<tmsize_t>(std::fread(data, 1, size, of(self).file_));
    of(self).is_cut_short_ |= count < size;
    if (std::ferror(of(self).file_) != 0) of(self).system_error_ = errno;
    return count;
  };
  const auto write = [](thandle_t self, void* data, tmsize_t size) {
    const auto count = static_cast<tmsize_t>(std::fwrite(data, 1, size, of(self).file_));
    // The size of the file then counts all that was written.
    if (count < size || std::fflush(of(self).file_) != 0) of(self).system_error_ = errno;
    return count;
  };
  const auto seek = [](thandle_t self, toff_t offset, int whence) {
    return static_cast<toff_t>(fseeko(of(self).file_, static_cast<off_t>(offset), whence) == 0
                                   ? ftello(of(self).file_)
                                   : -1);
  };
  const auto size = [](thandle_t self) {
    struct stat status{};
    fstat(fileno(of(self).file_), &status);
    return static_cast<toff_t>(status.st_size);
  };
  if (fseeko(file, 0, SEEK_SET) != 0) formats::fail_with_errno();
  tiff_ = TIFFClientOpenExt(
      "the file", mode, this, read, write, seek, [](thandle_t) { return 0; }, size, nullptr,
      nullptr, options.get());
  if (tiff_ == nullptr) check(false);
}

TiffSession::~TiffSession() {
  TIFFClose(tiff_);
}

void TiffSession::check(bool succeeded) {
  if (system_error_ != 0) {
    errno = system_error_;
    formats::fail_with_errno();
  }
  if (!succeeded && is_cut_short_) detail::fail("the file is cut short");
  if (!succeeded) detail::fail("TIFF: ", error_.empty() ? "the file is damaged" : error_);
  error_.clear();
}

}  // namespace bandloom::image
