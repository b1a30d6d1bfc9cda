#include "core/cgroup.h"

#include <fstream>
#include <string>

namespace bandloom::detail {
namespace {

namespace fs = std::filesystem;

// "No limit" is spelled "max" in version 2, which does not parse, and -1 in version 1.
std::optional<double> quota_in(const fs::path& folder) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return quota / period;
}

std::optional<double> memory_in(const fs::path& folder) {
  double bytes = 0;
  if (!(std::ifstream(folder / "memory.max") >> bytes)) {
    std::ifstream(folder / "memory.limit_in_bytes") >> bytes;
  }
  if (bytes <= 0) return std::nullopt;
  return bytes;
}

std::optional<double> tightest_limit(const fs::path& root, const std::string& controller,
                                     std::optional<double> (*limit_in)(const fs::path&)) {
  std::optional<double> tightest;
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is "id:controllers:path"; version 2 lists no controllers.
  for (std::string id, controllers, group; std::getline(groups, id, ':') &&
                                           std::getline(groups, controllers, ':') &&
                                           std::getline(groups, group);) {
    fs::path mount = root / "sys/fs/cgroup";
    if (!controllers.empty()) {
      if (("," + controllers + ",").find("," + controller + ",") == std::string::npos) continue;
      mount /= controller;
    }
    // A container sees its own group at the mount point, where this walk ends.
    for (fs::path path = fs::path(group).relative_path();; path = path.parent_path()) {
      const std::optional<double> limit = limit_in(mount / path);
      if (limit && (!tightest || *limit < *tightest)) tightest = limit;
      if (path.empty()) break;
    }
  }
  return tightest;
}

}  // namespace

std::optional<double> cgroup_cpu_quota(const fs::path& root) {
  return tightest_limit(root, "cpu", quota_in);
}

std::optional<double> cgroup_memory_limit(const fs::path& root) {
  return tightest_limit(root, "memory", memory_in);
}

}  // namespace bandloom::detail
