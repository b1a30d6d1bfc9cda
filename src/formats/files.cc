#include "formats/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <random>
#include <set>
#include <system_error>

#include "core/checks.h"
#include "core/fork_safe_mutex.h"
#include "core/memory_limit.h"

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

detail::ForkSafeMutex unfinished_mutex;

// The names that unfinished files have or may get.
std::set<std::filesystem::path>& unfinished() {
  static auto& all = *new std::set<std::filesystem::path>;
  return all;
}

// Not every file system can refuse to replace in a rename, or link.
bool rename_unless_taken(const std::filesystem::path& from, const std::filesystem::path& to) {
#ifdef RENAME_NOREPLACE
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return true;
#endif
  if (link(from.c_str(), to.c_str()) == 0) return unlink(from.c_str()) == 0;
  if (access(to.c_str(), F_OK) != 0) return std::rename(from.c_str(), to.c_str()) == 0;
  errno = EEXIST;
  return false;
}

class TemporaryFile {
 public:
  explicit TemporaryFile(const std::filesystem::path& target)
      : path_(temporary_beside(target)),
        file_(open_unnamed(target.parent_path())),
        is_unnamed_(file_) {
    const std::scoped_lock lock(unfinished_mutex);
    if (!is_unnamed_) file_.reset(std::fopen(path_.c_str(), "wbxe"));
    if (!file_) fail_with_errno();
    unfinished().insert(path_);
  }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() {
    const std::scoped_lock lock(unfinished_mutex);
    unlink(path_.c_str());
    unfinished().erase(path_);
  }

  std::FILE* get() const { return file_.get(); }

  void become(const std::filesystem::path& target, Existing existing) const {
    if (std::fflush(get()) != 0 || fsync(fileno(get())) != 0) fail_with_errno();
    const std::scoped_lock lock(unfinished_mutex);
    if ((is_unnamed_ && !give_name(get(), path_)) ||
        (existing == Existing::replace ? std::rename(path_.c_str(), target.c_str()) != 0
                                       : !rename_unless_taken(path_, target))) {
      fail_with_errno();
    }
  }

 private:
  std::filesystem::path path_;
  File file_;
  bool is_unnamed_;
};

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
                      const std::function<void(std::FILE*)>& write, Existing existing) {
  std::error_code ignored;
  std::filesystem::path target = std::filesystem::canonical(path, ignored);
  if (target.empty()) target = path;
  struct stat old{};
  const bool replaces = stat(target.c_str(), &old) == 0;
  if (replaces && !S_ISREG(old.st_mode)) detail::fail("it exists, and is not a regular file");
  if (replaces && access(target.c_str(), W_OK) != 0) fail_with_errno();

  const TemporaryFile file(target);
  if (replaces) {
    // Only root may give a file away, but anyone may give it one of their groups.
    const int descriptor = fileno(file.get());
    [[maybe_unused]] const bool has_group =
        fchown(descriptor, old.st_uid, old.st_gid) == 0 || fchown(descriptor, -1, old.st_gid) == 0;
    fchmod(descriptor, old.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO));
  }
  write(file.get());
  file.become(target, existing);
}

void abandon_writes() {
  unfinished_mutex.lock();
  for (const std::filesystem::path& path : unfinished()) unlink(path.c_str());
}

}  // namespace bandloom::formats
