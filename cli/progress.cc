#include "progress.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>

#include "core/checks.h"

namespace bandloom::cli {
namespace {

using detail::concat;

constexpr double kRedrawSeconds = 0.2;
constexpr double kLogSeconds = 5;
constexpr size_t kBarWidth = 24;

}  // namespace

std::string show_duration(double seconds) {
  if (seconds < 1) return concat(std::lround(1000 * seconds), " ms");
  if (seconds < 60) return concat(std::round(10 * seconds) / 10, " s");
  const int64_t whole = std::llround(seconds);
  return concat(whole / 3600, ':', std::setfill('0'), std::setw(2), whole / 60 % 60, ':',
                std::setw(2), whole % 60);
}

Progress::Progress()
    : is_terminal_(isatty(STDERR_FILENO) != 0),
      next_at_(is_terminal_ ? kRedrawSeconds : kLogSeconds) {}

Progress::~Progress() {
  clear();
}

double Progress::seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

void Progress::clear() {
  if (is_shown_) std::cerr << "\r\x1b[K";
  is_shown_ = false;
}

void Progress::show_share(double share, const std::string& detail, bool always) {
  share = std::clamp(share, 0.0, 1.0);
  std::string bar(static_cast<size_t>(share * kBarWidth), '#');
  bar.resize(kBarWidth, '-');
  std::string line = concat('[', bar, "] ", static_cast<int>(100 * share), '%', detail);
  if (share > 0) line += concat(", ", show_duration(seconds() * (1 - share) / share), " left");
  show_line(line, always);
}

void Progress::show_line(const std::string& line, bool always) {
  const std::scoped_lock lock(mutex_);
  if (!always && seconds() < next_at_) return;
  next_at_ = seconds() + (is_terminal_ ? kRedrawSeconds : kLogSeconds);
  std::cerr << (is_terminal_ ? '\r' + line + "\x1b[K" : line + '\n');
  is_shown_ = is_terminal_;
}

void Progress::say(const std::string& message) {
  const std::scoped_lock lock(mutex_);
  clear();
  std::cerr << "bandloom: " + message + '\n';
}

}  // namespace bandloom::cli
