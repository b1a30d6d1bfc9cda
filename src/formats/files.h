#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "core/checks.h"
#include "core/context.h"

namespace bandloom::formats {

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

/// Throws a FileError with the system's words for `errno`.
[[noreturn]] void fail_with_errno();

using detail::with_context;

/// These two name the file in the errors of `action`.
template <class Action>
auto reading(const std::filesystem::path& path, const Action& action) {
  return with_context("cannot read " + detail::in_quotes(path.string()), action);
}

template <class Action>
auto writing(const std::filesystem::path& path, const Action& action) {
  return with_context("cannot write " + detail::in_quotes(path.string()), action);
}

File open_for_reading(const std::filesystem::path& path);
int64_t file_size(std::FILE* file);
void read_at(std::FILE* file, int64_t offset, void* data, int64_t bytes);
/// It may be a pipe. More than `most` bytes, or than fit in memory, are an error.
std::string read_whole(const std::filesystem::path& path, int64_t most);
void write_all(std::FILE* file, const void* data, int64_t bytes);

/// A hidden name that nothing else has.
std::filesystem::path temporary_beside(const std::filesystem::path& path);

enum class Existing : uint8_t { replace, refuse };

/// Calls `write` on a new file beside `path`, which takes its place once it is complete. A file
/// that was there keeps its permissions and, where the system allows, its owner, and a symbolic
/// link is written through.
void write_atomically(const std::filesystem::path& path,
                      const std::function<void(std::FILE*)>& write,
                      Existing existing = Existing::replace);

/// For a process that is about to end: removes what `write_atomically` has begun, and lets no
/// thread begin or finish another file.
void abandon_writes();

}  // namespace bandloom::formats
