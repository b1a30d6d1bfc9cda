#pragma once

#include <filesystem>
#include <optional>

namespace bandloom::detail {

/// The tightest CPU quota, in cores, on this process's cgroup (version 1 or 2) and its ancestors.
/// `root` stands in for "/".
std::optional<double> cgroup_cpu_quota(const std::filesystem::path& root = "/");
/// The same for its memory, in bytes.
std::optional<double> cgroup_memory_limit(const std::filesystem::path& root = "/");

}  // namespace bandloom::detail
