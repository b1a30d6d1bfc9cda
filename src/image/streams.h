// Files, pipes and the standard streams, which "-" stands for.
#pragma once

#include <cstdio>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "formats/files.h"
#include "image/format.h"

namespace bandloom::image {

inline bool is_standard_stream(const std::filesystem::path& path) {
  return path == "-";
}

/// An input whose first bytes have been read.
struct Input {
  /// Throws an Error that names the file.
  explicit Input(const std::filesystem::path& name);
  /// Of a file's bytes, which must outlive whatever reads them.
  explicit Input(std::span<const std::byte> bytes);

  /// For errors: "cannot read" and its name.
  std::string context;
  formats::File file;
  std::string first_bytes;
  /// Empty if it is no picture or video that we know of.
  std::optional<Format> format;

  /// Throws an Error that says why, if there is none.
  Format known_format() const;
  bool is(const std::filesystem::path& path) const;
  /// The file at its start. What comes from a pipe is first copied to a temporary file.
  formats::File seekable() &&;

 private:
  void read_signature();
};

/// For errors: "cannot write" and its name.
std::string writing_context(const std::filesystem::path& path);

/// A file is written whole or not at all. With `seeks`, so is standard output, through a temporary
/// file.
void write_output(const std::filesystem::path& path, formats::Existing existing, bool seeks,
                  const std::function<void(std::FILE*)>& write);

}  // namespace bandloom::image
