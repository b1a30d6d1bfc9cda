#include "sizes.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/checks.h"
#include "jobs.h"

namespace bandloom::cli {

Size parse_size(std::string_view text, const std::string& flag, bool may_omit_a_side) {
  const auto wrong = [&] {
    return WrongCall(flag + " is " + detail::in_quotes(text) + "; it must be WxH" +
                     (may_omit_a_side ? ", Wx or xH" : "") + ", with whole numbers of at least 1");
  };
  const auto side = [&](std::string_view digits) {
    int64_t value = 0;
    if (digits.empty() && may_omit_a_side) return value;
    const char* const first = digits.data();
    const char* const last = first + digits.size();
    if (std::from_chars(first, last, value).ptr != last || value < 1) throw wrong();
    return value;
  };
  const size_t cross = text.find_first_of("xX");
  if (cross == std::string_view::npos || text.size() == 1) throw wrong();
  return {.height = side(text.substr(cross + 1)), .width = side(text.substr(0, cross))};
}

Size Sizing::size_for(Size input) const {
  const Size size = asked_for(input);
  if (!never_enlarges || (size.height <= input.height && size.width <= input.width)) return size;
  if (!fills && (fits || bounds.pixels() == 0)) return input;
  // Both sides are named, so their proportion is kept.
  return size.scaled(
      std::min(static_cast<double>(input.width) / static_cast<double>(size.width),
               static_cast<double>(input.height) / static_cast<double>(size.height)));
}

Size Sizing::asked_for(Size input) const {
  if (scale) return input.scaled(*scale);
  if (!fits && bounds.pixels() != 0) return bounds;
  const auto ratio = [](int64_t bound, int64_t length) {
    return bound == 0 ? HUGE_VAL : static_cast<double>(bound) / static_cast<double>(length);
  };
  return input.scaled(
      std::min(ratio(bounds.width, input.width), ratio(bounds.height, input.height)));
}

double Sizing::scale_for(Size input) const {
  const Size size = size_for(input);
  return scale.value_or(
      std::max(static_cast<double>(size.width) / static_cast<double>(input.width),
               static_cast<double>(size.height) / static_cast<double>(input.height)));
}

}  // namespace bandloom::cli
