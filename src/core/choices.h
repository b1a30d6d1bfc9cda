// How a measurement overrules a cost model. A planner names its problem, and passes each decision,
// a *knob*, through `Choices` with all the values that would be right. Only one of those can come
// back, so no tuning cache makes a plan wrong. The names are stored in users' caches: keep them.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/views.h"

namespace bandloom::detail {

/// By the name of a knob.
using Picks = std::map<std::string, std::string, std::less<>>;
/// By the name of a problem.
using Tuning = std::map<std::string, Picks, std::less<>>;

/// New plans follow just this.
void set_tuning(Tuning tuning);
/// Replaces the picks of these problems. Empty ones say that the cost model was right.
void update_tuning(const Tuning& results);
/// Differs whenever this thread's planners might choose differently, so caches of plans key on it.
uint64_t tuning_id();

/// Whether the tuner times this thread's calls, which must then finish before they return.
bool is_being_timed();

struct Knob {
  std::string problem;
  std::string name;
  std::string taken;
  std::vector<std::string> others;
};

/// A tuning that one thread follows for a while, in place of the current one.
class Trial {
 public:
  /// Keeps the one that this thread follows now.
  Trial();
  explicit Trial(Tuning tuning, bool is_timed = false);

  const Tuning& tuning() const { return *tuning_; }

  /// While it lives, its thread follows the trial, and planners add their knobs to `listed`.
  class Scope {
   public:
    explicit Scope(const Trial& trial, std::vector<Knob>* listed = nullptr);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    const Trial* outer_;
    std::vector<Knob>* outer_listed_;
  };

 private:
  friend class Choices;
  friend uint64_t tuning_id();
  friend bool is_being_timed();

  std::shared_ptr<const Tuning> tuning_;
  uint64_t id_;
  bool is_timed_;
};

class Choices {
 public:
  /// Follows the cost model.
  Choices() = default;

  /// For the problem that `parts` name. They are not even printed while nothing is tuned.
  template <class... Parts>
  static Choices of(const Parts&... parts) {
    Choices choices;
    if (tuning_id() == 0) return choices;
    (append(choices.problem_, parts), ...);
    choices.look_up();
    return choices;
  }

  /// For a problem whose name goes on with `parts`.
  template <class... Parts>
  Choices with(const Parts&... parts) const {
    return problem_.empty() ? Choices() : of(problem_, parts...);
  }

  /// If not, every knob returns `untuned`, and a planner need not look for other values.
  bool are_open() const { return picks_ != nullptr || listed_ != nullptr; }

  size_t among(std::string_view knob, std::span<const std::string_view> names,
               size_t untuned) const;
  bool flag(std::string_view knob, bool untuned) const;
  /// From `least` to `most`. The candidates are a quarter to four times `untuned`.
  int64_t size(std::string_view knob, int64_t untuned, int64_t least, int64_t most) const;

 private:
  static void append(std::string& text, std::string_view word) { text += word; }
  static void append(std::string& text, int64_t number);
  static void append(std::string& text, const Shape& dims);
  static void append(std::string& text, const InlineLayout& layout);

  void look_up();
  const std::string* pick(std::string_view knob) const;
  void list(std::string_view knob, std::string taken, std::vector<std::string> others) const;

  std::string problem_;
  std::shared_ptr<const Picks> picks_;
  std::vector<Knob>* listed_ = nullptr;
};

}  // namespace bandloom::detail
