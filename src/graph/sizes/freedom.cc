#include "graph/sizes/freedom.h"

#include <algorithm>
#include <utility>

#include "core/arithmetic.h"
#include "core/checks.h"
#include "core/warnings.h"

namespace bandloom::graph {
namespace {

using detail::concat;

constexpr size_t kMostGuessesWarnedOf = 3;
constexpr size_t kMostGuessesExplained = 100;

std::string multiple_of(const Freedom& sides, size_t side) {
  const FreedAxis& freed = sides.axes[side];
  const int64_t rest = freed.declared % freed.multiple;
  return concat(side == 0 ? "height" : "width", " must be a multiple of ", freed.multiple,
                rest == 0 ? "" : concat(", plus ", rest), ", for ", freed.needed_by);
}

std::vector<std::string> guesses_at(const Freedom& freedom, const std::vector<Dims>& shapes) {
  std::vector<std::string> texts;
  for (const Guess& guess : freedom.guesses) {
    bool is_sure = true;
    for (size_t i = 0; i < freedom.axes.size(); ++i) {
      const int64_t change = shapes[freedom.input][freedom.axes[i].axis] - freedom.axes[i].declared;
      is_sure &= change == 0 || (!guess.periods.empty() && change % guess.periods[i] == 0);
    }
    if (!is_sure) texts.push_back(guess.text);
  }
  return texts;
}

}  // namespace

void SizeRules::check(const std::vector<Dims>& shapes) const {
  for (size_t side = 0; side < sides.axes.size(); ++side) {
    const int64_t size = shapes[sides.input][sides.axes[side].axis];
    if (fitting(side, size) == size) continue;
    detail::fail("the input has shape ", shapes[sides.input], "; its ", multiple_of(sides, side),
                 ". Pad it as upscale does, or export the model with free axes");
  }
}

int64_t SizeRules::fitting(size_t side, int64_t least) const {
  if (sides.axes.empty()) return least;
  return least + detail::floor_mod(sides.axes[side].declared - least, sides.axes[side].multiple);
}

void SizeRules::warn(const std::vector<Dims>& shapes) const {
  std::vector<std::string> texts;
  std::vector<std::atomic<bool>*> claimed;
  for (const auto& [freedom, has_warned] :
       {std::pair{&sides, &has_warned_of_sides_}, std::pair{&batch, &has_warned_of_batch_}}) {
    if (*has_warned) continue;
    const std::vector<std::string> more = guesses_at(*freedom, shapes);
    if (more.empty() || has_warned->exchange(true)) continue;
    claimed.push_back(has_warned);
    texts.insert(texts.end(), more.begin(), more.end());
  }
  if (texts.empty()) return;
  std::string message = concat("the model was exported at one size, and its result for shape ",
                               shapes[sides.input], " rests on a guess: ", texts[0]);
  for (size_t i = 1; i < std::min(texts.size(), kMostGuessesWarnedOf); ++i) {
    message += "; " + texts[i];
  }
  if (texts.size() > kMostGuessesWarnedOf) {
    message += concat("; and ", texts.size() - kMostGuessesWarnedOf, " more, which explain lists");
  }
  try {
    detail::warn(message + ". To be sure, export it with free axes");
  } catch (...) {
    // Whoever makes errors of warnings wants the next run stopped too.
    for (std::atomic<bool>* has_warned : claimed) *has_warned = false;
    throw;
  }
}

std::string SizeRules::explain() const {
  std::string text;
  for (size_t side = 0; side < sides.axes.size(); ++side) {
    if (sides.axes[side].multiple > 1) text += concat("the ", multiple_of(sides, side), '\n');
  }
  for (const auto& [freedom, what] : {std::pair{&sides, "size"}, std::pair{&batch, "batch"}}) {
    if (!freedom->fixed_by.empty()) {
      text += concat("the ", what, " is fixed by ", freedom->fixed_by, '\n');
    }
    const size_t count = std::min(freedom->guesses.size(), kMostGuessesExplained);
    for (size_t i = 0; i < count; ++i) {
      text += concat("guess at another ", what, ": ", freedom->guesses[i].text, '\n');
    }
    if (count < freedom->guesses.size()) {
      text += concat("and ", freedom->guesses.size() - count, " more guesses\n");
    }
  }
  return text;
}

}  // namespace bandloom::graph
