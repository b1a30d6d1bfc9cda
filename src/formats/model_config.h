// The config.json beside a checkpoint, in which compressed-tensors describes its formats.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace bandloom::formats {

/// The text of the folder's file without that description, or nothing if it has none. Throws an
/// Error that names the format if the weights are quantised or transformed.
std::optional<std::string> config_without_compression(const std::filesystem::path& folder);

}  // namespace bandloom::formats
