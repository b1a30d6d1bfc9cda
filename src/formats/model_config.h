// The config.json beside a checkpoint, in which compressed-tensors describes its formats.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace bandloom::formats {

/// The text without that description, or nothing if it has none. Throws an
/// Error that names the format if the weights are quantised or transformed.
std::optional<std::string> without_compression(std::string_view text);
/// The same for the file of a folder, which may lack one.
std::optional<std::string> config_without_compression(const std::filesystem::path& folder);

}  // namespace bandloom::formats
