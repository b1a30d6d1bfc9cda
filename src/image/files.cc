#include "image/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "core/checks.h"

namespace bandloom::image {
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
  detail::fail(std::generic_category().message(errno));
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

  const std::filesystem::path temporary =
      target.parent_path() / detail::concat(".bandloom-", std::random_device()(), ".part");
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

}  // namespace bandloom::image
