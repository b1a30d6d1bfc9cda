// Turns one knob at a time, in the order in which the planners decide, and keeps what is faster.
#include <algorithm>
#include <chrono>
#include <limits>
#include <set>
#include <utility>

#include "bandloom/tune.h"
#include "core/checks.h"
#include "tune/results.h"

namespace bandloom {
namespace {

using detail::Knob;
using detail::Trial;
using detail::Tuning;

// Less than this is noise.
constexpr double kLeastGain = 1.03;
constexpr double kSecondsPerTurn = 0.002;
// Shorter calls are timed in groups, so that reading the clock does not count.
constexpr double kShortestSample = 1e-4;
constexpr int kRoundsToWin = 3;
constexpr int kRoundsToReport = 5;
constexpr double kNever = std::numeric_limits<double>::infinity();

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

class Search {
 public:
  Search(const std::function<void()>& work, double max_seconds)
      : work_(work), knobs_(list(untuned_)), deadline_(now() + max_seconds) {}

  TuneReport run() {
    std::set<std::pair<std::string, std::string>> turned;
    while (report_.is_complete) {
      // A new pick may bring new knobs.
      const auto next = std::ranges::find_if(
          knobs_, [&](const Knob& knob) { return turned.emplace(knob.problem, knob.name).second; });
      if (next == knobs_.end()) break;
      turn(Knob(*next));
    }
    confirm();
    std::vector<std::string>& problems = report_.problems;
    for (const auto& [problem, knob] : turned) {
      if (report_.is_complete && (problems.empty() || problems.back() != problem))
        problems.push_back(problem);
    }
    detail::update_tuning(detail::results_of(report_));
    return report_;
  }

 private:
  // Also makes the trial's plans, and warms the caches.
  std::vector<Knob> list(const Trial& trial) const {
    std::vector<Knob> knobs;
    const Trial::Scope scope(trial, &knobs);
    work_();
    return knobs;
  }

  double best_of_turn(const Trial& trial) const {
    const Trial::Scope scope(trial);
    const double end = now() + kSecondsPerTurn;
    double best = kNever;
    for (int64_t calls = 1;; calls = 1 + static_cast<int64_t>(kShortestSample / best)) {
      const double start = now();
      for (int64_t call = 0; call < calls; ++call) work_();
      const double stop = now();
      best = std::min(best, std::max((stop - start) / static_cast<double>(calls), 1e-9));
      if (stop > end) return best;
    }
  }

  // The two alternate, so that a noisy moment costs both.
  bool beats_best(const Trial& trial) const {
    double own = kNever;
    double other = kNever;
    for (int round = 0; round < kRoundsToWin; ++round) {
      own = std::min(own, best_of_turn(trial));
      other = std::min(other, best_of_turn(best_));
      if (own * kLeastGain > other) return false;
    }
    return true;
  }

  void turn(const Knob& knob) {
    const std::string* winner = nullptr;
    for (const std::string& value : knob.others) {
      report_.is_complete = now() < deadline_;
      if (!report_.is_complete) break;
      ++report_.candidates;
      Tuning tuning = best_.tuning();
      tuning[knob.problem][knob.name] = value;
      const Trial trial(std::move(tuning), true);
      try {
        std::vector<Knob> knobs = list(trial);
        if (!beats_best(trial)) continue;
        knobs_ = std::move(knobs);
      } catch (const TooLargeError&) {
        continue;
      }
      best_ = trial;
      winner = &value;
    }
    if (winner != nullptr)
      report_.changes.push_back({knob.problem, knob.name, knob.taken, *winner});
  }

  // Fresh times, since a winner's own were lucky ones.
  void confirm() {
    double untuned = kNever;
    double tuned = kNever;
    for (int round = 0; round < kRoundsToReport && (round < 2 || now() < deadline_); ++round) {
      untuned = std::min(untuned, best_of_turn(untuned_));
      if (!report_.changes.empty()) tuned = std::min(tuned, best_of_turn(best_));
    }
    if (tuned * kLeastGain > untuned) {
      best_ = untuned_;
      report_.changes.clear();
      tuned = untuned;
    }
    report_.untuned_seconds = untuned;
    report_.tuned_seconds = tuned;
  }

  const std::function<void()>& work_;
  Trial untuned_{Tuning(), true};
  Trial best_ = untuned_;
  std::vector<Knob> knobs_;
  double deadline_;
  TuneReport report_;
};

}  // namespace

TuneReport tune(const std::function<void()>& work, const TuneOptions& options) {
  if (!(options.max_seconds > 0)) {
    detail::fail("max_seconds is ", options.max_seconds, "; it must be above 0");
  }
  return Search(work, options.max_seconds).run();
}

void clear_tuning() {
  detail::set_tuning({});
}

}  // namespace bandloom
