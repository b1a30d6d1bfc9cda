#include "image/files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "core/checks.h"

namespace bandloom::image {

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
  const File file(std::fopen(temporary.c_str(), "wbx"));
  if (!file) fail_with_errno();
  try {
    if (replaces) fchmod(fileno(file.get()), old.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO));
    write(file.get());
    if (std::fflush(file.get()) != 0 || fsync(fileno(file.get())) != 0 ||
        std::rename(temporary.c_str(), target.c_str()) != 0) {
      fail_with_errno();
    }
  } catch (...) {
    std::filesystem::remove(temporary, ignored);
    throw;
  }
}

}  // namespace bandloom::image
