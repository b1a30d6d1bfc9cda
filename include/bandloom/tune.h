// Measures what the planners would otherwise estimate. Link `bandloom::tune` for this.
//
// A result holds for one problem: the same shapes, types, strides and instruction set. It may
// change the last bits of a sum, as another pass order or method does, but never a peer's
// convention.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#pragma GCC visibility push(default)
namespace bandloom {

/// A decision of a planner.
struct TuneChoice {
  std::string problem;
  std::string name;
  std::string untuned;
  std::string tuned;
};

struct TuneReport {
  /// Of one call of the work.
  double untuned_seconds = 0;
  double tuned_seconds = 0;
  /// How many other plans were timed.
  int candidates = 0;
  /// False if the time ran out before the last candidate.
  bool is_complete = true;
  /// Those in which a measurement overruled the cost model.
  std::vector<TuneChoice> changes;
  /// Of a complete search, all that it looked at. Their earlier results no longer hold.
  std::vector<std::string> problems;
};

struct TuneOptions {
  /// No candidate is begun after this long.
  double max_seconds = 60;
};

/// Times `work` with each candidate of each plan that it makes on this thread, or takes from a
/// cache of the library's. Later plans of this process follow the winners.
TuneReport tune(const std::function<void()>& work, const TuneOptions& options = {});

/// BANDLOOM_TUNING_CACHE, else a file for this CPU in the user's cache folder. Nothing if that
/// variable is empty, or there is no such folder.
std::optional<std::filesystem::path> default_tuning_path();

/// Later plans follow this file, and nothing else. If it is missing they are untuned. If it is
/// damaged, or from another CPU or a later release, they are untuned too, and it returns a warning.
std::optional<std::string> load_tuning(const std::filesystem::path& path);

/// Adds a report's results to the file, atomically. One that `load_tuning` would ignore is kept
/// beside it under another name, and it returns a warning that says so.
std::optional<std::string> save_tuning(const std::filesystem::path& path, const TuneReport& report);

/// Later plans are untuned. No file changes.
void clear_tuning();

}  // namespace bandloom
#pragma GCC visibility pop
