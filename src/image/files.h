#pragma once

#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>

namespace bandloom::image {

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

/// Throws an Error with the system's words for `errno`.
[[noreturn]] void fail_with_errno();

/// Calls `write` on a new file beside `path`, which takes its place once it is complete. A file
/// that was there keeps its permissions, and a symbolic link is written through.
void write_atomically(const std::filesystem::path& path,
                      const std::function<void(std::FILE*)>& write);

}  // namespace bandloom::image
