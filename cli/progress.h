// What the program says on standard error while it works.
#pragma once

#include <chrono>
#include <mutex>
#include <string>

namespace bandloom::cli {

/// On a terminal it is one line that is redrawn, and elsewhere a line now and then. A job that is
/// over in a moment shows none. It may be used from several threads.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// A bar with the time left, and `detail` after it. `share` is from 0 to 1.
  void show_share(double share, const std::string& detail = "", bool always = false);
  void show_line(const std::string& line, bool always = false);
  /// A line that stays.
  void say(const std::string& message);
  /// Takes the line off a terminal. Only while no other thread uses this.
  void clear();
  double seconds() const;

 private:
  std::mutex mutex_;
  bool is_terminal_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double next_at_;
  bool is_shown_ = false;
};

/// As "42 ms", "3.1 s" or "2:05:09".
std::string show_duration(double seconds);

}  // namespace bandloom::cli
