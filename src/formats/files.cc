#include "formats/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <random>
#include <system_error>

#include "bandloom/buffer.h"
#include "core/checks.h"

namespace bandloom::formats {
namespace {

// A file in `folder` that has no name yet, so that a killed process leaves nothing behind. Null
// where the system has no such files.
File open_unnamed([[maybe_unused]] const std::filesystem::path& folder) {
#ifdef O_TMPFILE
  if (access("/proc/self/fd", X_OK) == 0) {
    const int descriptor = open((folder / ".").c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (descriptor >= 0) return File(fdopen(descriptor, "wb"));
  }
#endif
  return {};
}

bool give_name(std::FILE* unnamed, const std::filesystem::path& path) {
  const std::string self = detail::concat("/proc/self/fd/", fileno(unnamed));
  return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

}  // namespace

void fail_with_errno() {
  const int code = errno;
  throw FileError(std::generic_category().message(code), code);
}

File open_for_reading(const std::filesystem::path& path) {
  File file(std::fopen(path.c_str(), "rbe"));
  if (!file) fail_with_errno();
  return file;
}

int64_t file_size(std::FILE* file) {
  if (fseeko(file, 0, SEEK_END) != 0) fail_with_errno();
  return ftello(file);
}

void read_at(std::FILE* file, int64_t offset, void* data, int64_t bytes) {
  if (bytes == 0) return;
  if (fseeko(file, offset, SEEK_SET) != 0) fail_with_errno();
  if (std::fread(data, bytes, 1, file) == 1) return;
  if (std::ferror(file) != 0) fail_with_errno();
  detail::fail("it is truncated");
}

std::string read_whole(const std::filesystem::path& path, int64_t most) {
  constexpr int64_t kPiece = 1 << 20;
  const File file = open_for_reading(path);
  std::error_code unknown;
  const auto expected = static_cast<int64_t>(std::filesystem::file_size(path, unknown));
  std::string bytes;
  // One byte more than expected finds the end.
  for (int64_t room = unknown ? kPiece : expected + 1;; room *= 2) {
    const int64_t size = std::ssize(bytes);
    if (std::max(size, expected) > most) detail::fail("it is over the limit of ", most, " bytes");
    check_fits_in_memory(2.0 * static_cast<double>(room), "the file");
    bytes.resize(room);
    bytes.resize(size + std::fread(bytes.data() + size, 1, room - size, file.get()));
    if (std::ferror(file.get()) != 0) fail_with_errno();
    if (std::feof(file.get()) != 0) return bytes;
  }
}

void write_all(std::FILE* file, const void* data, int64_t bytes) {
  if (bytes > 0 && std::fwrite(data, bytes, 1, file) != 1) fail_with_errno();
}

std::filesystem::path temporary_beside(const std::filesystem::path& path) {
  return path.parent_path() / detail::concat(".bandloom-", std::random_device()(), ".part");
}

void write_atomically(const std::filesystem::path& path,
                      const std::function<void(std::FILE*)>& write) {
  std::error_code ignored;
  std::filesystem::path target = std::filesystem::canonical(path, ignored);
  if (target.empty()) target = path;
  struct stat old{};
  const bool replaces = stat(target.c_str(), &old) == 0;
  if (replaces && !S_ISREG(old.st_mode)) detail::fail("it exists, and is not a regular file");
  if (replaces && access(target.c_str(), W_OK) != 0) fail_with_errno();

  const std::filesystem::path temporary = temporary_beside(target);
  File file = open_unnamed(target.parent_path());
  const bool is_unnamed = file != nullptr;
  if (!is_unnamed) file.reset(std::fopen(temporary.c_str(), "wbx"));
  if (!file) fail_with_errno();
  try {
    if (replaces) fchmod(fileno(file.get()), old.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO));
    write(file.get());
    if (std::fflush(file.get()) != 0 || fsync(fileno(file.get())) != 0 ||
        (is_unnamed && !give_name(file.get(), temporary)) ||
        std::rename(temporary.c_str(), target.c_str()) != 0) {
      fail_with_errno();
    }
  } catch (...) {
    std::filesystem::remove(temporary, ignored);
    throw;
  }
}

}  // namespace bandloom::formats
