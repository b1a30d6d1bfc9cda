// Which files of a folder are pictures, and where each one's result goes.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "image/format.h"

namespace bandloom::image {

struct FolderEntry {
  std::filesystem::path input;
  std::filesystem::path output;
  Format format = Format::png;
  /// Its usual output name was another file's too.
  bool is_renamed = false;
};

struct FolderPlan {
  /// By name, each with an output of its own.
  std::vector<FolderEntry> entries;
  int64_t other_files = 0;
  /// Of files and folders that cannot be read.
  std::vector<std::string> errors;
};

/// Subfolders are mirrored, and hidden names left out. A file counts as a picture by its content or
/// by its extension, so that a damaged one is not passed over. Without `format`, it keeps its name.
FolderPlan plan_folder(const std::filesystem::path& input, const std::filesystem::path& output,
                       std::optional<Format> format);

}  // namespace bandloom::image
