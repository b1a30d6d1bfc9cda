#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "bandloom/resize_options.h"
#include "core/checks.h"

namespace bandloom {
namespace {

using namespace std::string_view_literals;

// Each list is in the order of its enumeration.
constexpr auto names(Filter /*tag*/) {
  return std::array{"nearest"sv,  "nearest-exact"sv, "box"sv,      "linear"sv,
                    "cubic"sv,    "mitchell"sv,      "lanczos2"sv, "lanczos3"sv,
                    "lanczos4"sv, "hamming"sv,       "area"sv,     "gaussian"sv};
}
constexpr auto names(Coordinates /*tag*/) {
  return std::array{"half_pixel"sv,        "half_pixel_symmetric"sv, "pytorch_half_pixel"sv,
                    "align_corners"sv,     "asymmetric"sv,           "tf_half_pixel_for_nn"sv,
                    "tf_crop_and_resize"sv};
}
constexpr auto names(NearestMode /*tag*/) {
  return std::array{"round_prefer_floor"sv, "round_prefer_ceil"sv, "floor"sv, "ceil"sv};
}
constexpr auto names(Edge /*tag*/) {
  return std::array{"exclude"sv, "clamp"sv, "reflect"sv, "wrap"sv, "constant"sv};
}
constexpr auto names(Aspect /*tag*/) {
  return std::array{"stretch"sv, "not_larger"sv, "not_smaller"sv};
}
constexpr auto names(Convention /*tag*/) {
  return std::array{"exact"sv, "torch"sv, "pillow"sv, "opencv"sv};
}

bool same_name(std::string_view a, std::string_view b) {
  const auto fold = [](char c) { return c == '-' ? '_' : c; };
  return std::ranges::equal(a, b, {}, fold, fold);
}

}  // namespace

template <class Enum>
Enum parse_option(std::string_view name, std::string_view argument) {
  if constexpr (std::is_same_v<Enum, Filter>) {
    if (name == "bilinear" || name == "trilinear") return Filter::linear;
    if (name == "bicubic") return Filter::cubic;
    if (name == "lanczos") return Filter::lanczos3;
  }
  constexpr auto kNames = names(Enum{});
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (same_name(kNames[i], name)) return static_cast<Enum>(i);
  }
  detail::fail(argument, " is '", name, "'; it must be one of ",
               std::vector(kNames.begin(), kNames.end()));
}

template Filter parse_option(std::string_view, std::string_view);
template Coordinates parse_option(std::string_view, std::string_view);
template NearestMode parse_option(std::string_view, std::string_view);
template Edge parse_option(std::string_view, std::string_view);
template Aspect parse_option(std::string_view, std::string_view);
template Convention parse_option(std::string_view, std::string_view);

std::string_view name_of(Filter filter) {
  return names(filter).at(static_cast<size_t>(filter));
}

}  // namespace bandloom
