#include "image/streams.h"

#include <sys/stat.h>
#include <unistd.h>

#include <utility>
#include <vector>

#include "core/checks.h"

namespace bandloom::image {
namespace {

formats::File temporary_file() {
  formats::File file(std::tmpfile());
  if (!file) formats::fail_with_errno();
  return file;
}

void copy_rest(std::FILE* from, std::FILE* to) {
  std::vector<char> piece(1 << 16);
  while (std::feof(from) == 0) {
    const auto count = static_cast<int64_t>(std::fread(piece.data(), 1, piece.size(), from));
    if (std::ferror(from) != 0) formats::fail_with_errno();
    formats::write_all(to, piece.data(), count);
  }
}

void rewind_file(std::FILE* file) {
  if (fseeko(file, 0, SEEK_SET) != 0) formats::fail_with_errno();
}

}  // namespace

Input::Input(const std::filesystem::path& name)
    : context(is_standard_stream(name) ? "cannot read standard input"
                                       : "cannot read " + detail::in_quotes(name.string())) {
  detail::with_context(context, [&] {
    file = is_standard_stream(name) ? formats::File(fdopen(dup(STDIN_FILENO), "rb"))
                                    : formats::open_for_reading(name);
    read_signature();
  });
}

Input::Input(std::span<const std::byte> bytes)
    : context(detail::concat("cannot read the ", bytes.size(), " bytes")),
      file(fmemopen(const_cast<std::byte*>(bytes.data()), bytes.size(), "rb")) {
  detail::with_context(context, [&] { read_signature(); });
}

void Input::read_signature() {
  if (!file) formats::fail_with_errno();
  first_bytes.resize(kSignatureBytes);
  first_bytes.resize(std::fread(first_bytes.data(), 1, first_bytes.size(), file.get()));
  if (std::ferror(file.get()) != 0) formats::fail_with_errno();
  format = format_of_content(first_bytes);
}

Format Input::known_format() const {
  if (format) return *format;
  if (first_bytes.empty()) detail::fail(context, ": the file is empty");
  detail::fail(
      context,
      ": it is no PNG, JPEG, WebP, TIFF or Y4M file; `ffmpeg -i in.mp4 in.y4m` converts a video");
}

bool Input::is(const std::filesystem::path& path) const {
  struct stat own{};
  struct stat other{};
  return !is_standard_stream(path) && fstat(fileno(file.get()), &own) == 0 &&
         stat(path.c_str(), &other) == 0 && own.st_dev == other.st_dev &&
         own.st_ino == other.st_ino;
}

formats::File Input::seekable() && {
  // The reader of TIFF files needs a descriptor, which bytes in memory lack.
  const bool suits = format != Format::tiff || fileno(file.get()) >= 0;
  if (suits && ftello(file.get()) == std::ssize(first_bytes) &&
      fseeko(file.get(), 0, SEEK_SET) == 0) {
    return std::move(file);
  }
  formats::File copy = temporary_file();
  formats::write_all(copy.get(), first_bytes.data(), std::ssize(first_bytes));
  copy_rest(file.get(), copy.get());
  rewind_file(copy.get());
  return copy;
}

std::string writing_context(const std::filesystem::path& path) {
  return is_standard_stream(path) ? "cannot write standard output"
                                  : "cannot write " + detail::in_quotes(path.string());
}

void write_output(const std::filesystem::path& path, formats::Existing existing, bool seeks,
                  const std::function<void(std::FILE*)>& write) {
  if (!is_standard_stream(path)) return formats::write_atomically(path, write, existing);
  if (seeks) {
    const formats::File file = temporary_file();
    write(file.get());
    rewind_file(file.get());
    copy_rest(file.get(), stdout);
  } else {
    write(stdout);
  }
  if (std::fflush(stdout) != 0) formats::fail_with_errno();
}

}  // namespace bandloom::image
