// Where the tuning cache lies, and how it is read and replaced.
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cctype>
#include <cstdlib>
#include <system_error>

#include "bandloom/tune.h"
#include "core/checks.h"
#include "formats/files.h"
#include "tune/cache_text.h"
#include "tune/results.h"

namespace bandloom {
namespace {

namespace fs = std::filesystem;

// Keeps two processes from each dropping the other's results, where the file system has locks.
class FolderLock {
 public:
  explicit FolderLock(const fs::path& folder)
      : descriptor_(open((folder / ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    if (descriptor_ >= 0) flock(descriptor_, LOCK_EX);
  }
  ~FolderLock() {
    if (descriptor_ < 0) return;
    // A forked child may still have the descriptor.
    flock(descriptor_, LOCK_UN);
    close(descriptor_);
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

 private:
  int descriptor_;
};

detail::Tuning read_tuning(const fs::path& path) {
  std::error_code unknown;
  if (!fs::exists(path, unknown)) return {};
  // Opening a pipe would wait for ever.
  if (!fs::is_regular_file(path, unknown)) detail::fail("it is not a regular file");
  return detail::parse_tuning(formats::read_whole(path, detail::kMaxTuningBytes));
}

fs::path move_aside(const fs::path& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error)) detail::fail("it exists, and is not a regular file");
  fs::path kept = path.string() + ".old";
  for (int number = 2; fs::exists(kept, error); ++number) {
    kept = detail::concat(path.string(), ".old", number);
  }
  fs::rename(path, kept, error);
  if (error) throw FileError(error.message(), error.value());
  return kept;
}

}  // namespace

std::optional<fs::path> default_tuning_path() {
  if (const char* const given = std::getenv("BANDLOOM_TUNING_CACHE")) {
    return *given == '\0' ? std::optional<fs::path>() : given;
  }
  const auto folder_in = [](const char* variable) {
    const char* const value = std::getenv(variable);
    return fs::path(value != nullptr && *value == '/' ? value : "");
  };
  fs::path folder = folder_in("XDG_CACHE_HOME");
  if (folder.empty() && folder_in("HOME").empty()) return {};
  if (folder.empty()) folder = folder_in("HOME") / ".cache";
  // Unlike machines may share a home folder.
  std::string name = "tuning-";
  for (const unsigned char letter : detail::cpu_signature()) {
    if (std::isalnum(letter) != 0) {
      name += static_cast<char>(std::tolower(letter));
    } else if (!name.ends_with('-')) {
      name += '-';
    }
  }
  return folder / "bandloom" / (name + ".json");
}

std::optional<std::string> load_tuning(const fs::path& path) {
  try {
    detail::set_tuning(read_tuning(path));
    return {};
  } catch (const Error& error) {
    clear_tuning();
    return detail::concat("the tuning cache ", detail::in_quotes(path.string()),
                          " is ignored: ", error.what());
  }
}

std::optional<std::string> save_tuning(const fs::path& path, const TuneReport& report) {
  return formats::writing(path, [&] {
    std::error_code error;
    if (path.has_parent_path()) fs::create_directories(path.parent_path(), error);
    if (error) throw FileError(error.message(), error.value());
    const FolderLock lock(path.parent_path());
    std::optional<std::string> warning;
    detail::Tuning tuning;
    try {
      tuning = read_tuning(path);
    } catch (const FileError&) {
      throw;
    } catch (const Error& reason) {
      warning = detail::concat("the old tuning cache is now ",
                               detail::in_quotes(move_aside(path).string()), ": ", reason.what());
    }
    for (const auto& [problem, picks] : detail::results_of(report)) tuning[problem] = picks;
    const std::string text = detail::format_tuning(tuning);
    if (std::ssize(text) > detail::kMaxTuningBytes) {
      detail::fail("it would be over the limit of ", detail::kMaxTuningBytes, " bytes");
    }
    formats::write_atomically(
        path, [&](std::FILE* file) { formats::write_all(file, text.data(), std::ssize(text)); });
    return warning;
  });
}

}  // namespace bandloom
