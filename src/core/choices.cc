#include "core/choices.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <utility>

#include "core/arithmetic.h"
#include "core/fork_safe_mutex.h"

namespace bandloom::detail {
namespace {

std::atomic<uint64_t> last_tuning_id{0};
// 0 while nothing is tuned.
std::atomic<uint64_t> shared_tuning_id{0};
ForkSafeMutex tuning_mutex;
thread_local const Trial* thread_trial = nullptr;
thread_local std::vector<Knob>* thread_knobs = nullptr;

// Never destroyed, since other threads may still plan while the process exits.
std::shared_ptr<const Tuning>& shared_tuning() {
  static auto& tuning = *new std::shared_ptr<const Tuning>(std::make_shared<Tuning>());
  return tuning;
}

// Under the lock.
void follow(Tuning tuning) {
  std::erase_if(tuning, [](const auto& entry) { return entry.second.empty(); });
  shared_tuning() = std::make_shared<const Tuning>(std::move(tuning));
  shared_tuning_id = shared_tuning()->empty() ? 0 : ++last_tuning_id;
}

std::shared_ptr<const Tuning> followed_tuning() {
  const std::scoped_lock lock(tuning_mutex);
  return shared_tuning();
}

}  // namespace

void set_tuning(Tuning tuning) {
  const std::scoped_lock lock(tuning_mutex);
  follow(std::move(tuning));
}

void update_tuning(const Tuning& results) {
  Tuning tuning = results;
  const std::scoped_lock lock(tuning_mutex);
  tuning.insert(shared_tuning()->begin(), shared_tuning()->end());
  follow(std::move(tuning));
}

uint64_t tuning_id() {
  return thread_trial != nullptr ? thread_trial->id_ : shared_tuning_id.load();
}

bool is_being_timed() {
  return thread_trial != nullptr && thread_trial->is_timed_;
}

Trial::Trial()
    : tuning_(thread_trial != nullptr ? thread_trial->tuning_ : followed_tuning()),
      id_(tuning_id()),
      is_timed_(false) {}

Trial::Trial(Tuning tuning, bool is_timed)
    : tuning_(std::make_shared<const Tuning>(std::move(tuning))),
      id_(++last_tuning_id),
      is_timed_(is_timed) {}

Trial::Scope::Scope(const Trial& trial, std::vector<Knob>* listed)
    : outer_(std::exchange(thread_trial, &trial)),
      outer_listed_(std::exchange(thread_knobs, listed)) {}

Trial::Scope::~Scope() {
  thread_trial = outer_;
  thread_knobs = outer_listed_;
}

void Choices::append(std::string& text, int64_t number) {
  std::array<char, 24> digits{};
  text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

void Choices::append(std::string& text, const Shape& dims) {
  for (size_t i = 0; i < dims.size(); ++i) {
    if (i > 0) text += 'x';
    append(text, dims[i]);
  }
}

// The stride of an axis of one entry means nothing, and libraries disagree on it.
void Choices::append(std::string& text, const InlineLayout& layout) {
  text.append(name_of(layout.dtype)) += ' ';
  append(text, layout.shape);
  for (int axis = 0; axis < layout.rank(); ++axis) {
    text += axis == 0 ? " by " : ",";
    append(text, layout.shape[axis] == 1 ? 0 : layout.byte_strides[axis]);
  }
}

void Choices::look_up() {
  const auto tuning = thread_trial != nullptr ? thread_trial->tuning_ : followed_tuning();
  const auto found = tuning->find(problem_);
  if (found != tuning->end()) picks_ = {tuning, &found->second};
  listed_ = thread_knobs;
}

const std::string* Choices::pick(std::string_view knob) const {
  if (picks_ == nullptr) return nullptr;
  const auto found = picks_->find(knob);
  return found == picks_->end() ? nullptr : &found->second;
}

void Choices::list(std::string_view knob, std::string taken,
                   std::vector<std::string> others) const {
  std::erase(others, taken);
  others.erase(std::ranges::unique(others).begin(), others.end());
  const auto is_same = [&](const Knob& old) { return old.name == knob && old.problem == problem_; };
  if (others.empty() || std::ranges::any_of(*listed_, is_same)) return;
  listed_->push_back({problem_, std::string(knob), std::move(taken), std::move(others)});
}

size_t Choices::among(std::string_view knob, std::span<const std::string_view> names,
                      size_t untuned) const {
  size_t taken = untuned;
  if (const std::string* const text = pick(knob)) {
    const auto found = std::ranges::find(names, *text);
    if (found != names.end()) taken = found - names.begin();
  }
  if (listed_ != nullptr) list(knob, std::string(names[taken]), {names.begin(), names.end()});
  return taken;
}

bool Choices::flag(std::string_view knob, bool untuned) const {
  constexpr std::array<std::string_view, 2> kNames{"no", "yes"};
  return among(knob, kNames, untuned ? 1 : 0) == 1;
}

int64_t Choices::size(std::string_view knob, int64_t untuned, int64_t least, int64_t most) const {
  if (!are_open() || least > most) return untuned;
  int64_t taken = untuned;
  if (const std::string* const text = pick(knob)) {
    const char* const first = text->data();
    const char* const last = first + text->size();
    int64_t value = 0;
    if (std::from_chars(first, last, value).ptr == last && value >= least && value <= most) {
      taken = value;
    }
  }
  if (listed_ == nullptr) return taken;
  std::vector<std::string> others;
  for (const int64_t quarters : {1, 2, 8, 16}) {
    append(others.emplace_back(), std::clamp(ceil_div(untuned * quarters, 4), least, most));
  }
  list(knob, std::to_string(taken), std::move(others));
  return taken;
}

}  // namespace bandloom::detail
