#include <algorithm>
#include <array>
#include <string_view>
#include <utility>
#include <vector>

#include "bandloom/bandloom.h"
#include "core/checks.h"

namespace bandloom {
namespace {

using namespace std::string_view_literals;

// Each list is in the order of its enumeration.
constexpr auto names(Filter /*tag*/) {
  return std::array{"nearest"sv,  "nearest-exact"sv, "box"sv,      "linear"sv,   "cubic"sv,
                    "mitchell"sv, "lanczos2"sv,      "lanczos3"sv, "lanczos4"sv, "hamming"sv,
                    "area"sv,     "gaussian"sv,      "mks2013"sv,  "mks2021"sv};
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
constexpr auto names(PreprocessLike /*tag*/) {
  return std::array{"torchvision"sv, "transformers"sv, "torchvision-tensor"sv};
}
constexpr auto names(ShuffleOrder /*tag*/) {
  return std::array{"crd"sv, "dcr"sv};
}
constexpr auto names(ActivationKind /*tag*/) {
  return std::array{"none"sv, "relu"sv,    "leaky_relu"sv, "prelu"sv, "clamp"sv,
                    "tanh"sv, "sigmoid"sv, "silu"sv,       "gelu"sv,  "gelu_tanh"sv};
}
constexpr auto names(PaddingMode /*tag*/) {
  return std::array{"zeros"sv, "reflect"sv, "replicate"sv, "circular"sv};
}
constexpr auto names(SparseLayout /*tag*/) {
  return std::array{"bitmask"sv, "2:4"sv, "index_tiles"sv};
}
constexpr auto names(SpmmStrategy /*tag*/) {
  return std::array{"auto"sv, "registers"sv, "indices"sv, "dense_tiles"sv};
}
constexpr auto names(Precision /*tag*/) {
  return std::array{"f32"sv, "bf16"sv, "int8"sv, "f16"sv};
}
constexpr auto names(UpscaleEdge /*tag*/) {
  return std::array{"none"sv, "reflect"sv, "replicate"sv};
}

template <class Enum>
using Synonyms = std::vector<std::pair<std::string_view, Enum>>;

// Other libraries' words, and those that another operator has for the same thing.
template <class Enum>
Synonyms<Enum> synonyms(Enum /*tag*/) {
  return {};
}
Synonyms<Filter> synonyms(Filter /*tag*/) {
  return {{"bilinear", Filter::linear},
          {"trilinear", Filter::linear},
          {"bicubic", Filter::cubic},
          {"lanczos", Filter::lanczos3}};
}
Synonyms<Edge> synonyms(Edge /*tag*/) {
  return {{"replicate", Edge::clamp}, {"circular", Edge::wrap}};
}
Synonyms<UpscaleEdge> synonyms(UpscaleEdge /*tag*/) {
  return {{"clamp", UpscaleEdge::replicate}};
}
Synonyms<ShuffleOrder> synonyms(ShuffleOrder /*tag*/) {
  return {{"CRD", ShuffleOrder::crd}, {"DCR", ShuffleOrder::dcr}};
}

bool same_name(std::string_view a, std::string_view b) {
  const auto fold = [](char c) { return c == '-' ? '_' : c; };
  return std::ranges::equal(a, b, {}, fold, fold);
}

}  // namespace

template <class Enum>
Enum parse_option(std::string_view name, std::string_view argument) {
  constexpr auto kNames = names(Enum{});
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (same_name(kNames[i], name)) return static_cast<Enum>(i);
  }
  for (const auto& [word, value] : synonyms(Enum{})) {
    if (word == name) return value;
  }
  detail::fail(argument, " is ", detail::shown(name), "; it must be one of ",
               std::vector(kNames.begin(), kNames.end()));
}

template <class Enum>
std::string_view name_of(Enum value) {
  return names(value).at(static_cast<size_t>(value));
}

#define BANDLOOM_NAMED(Enum)                                      \
  template Enum parse_option(std::string_view, std::string_view); \
  template std::string_view name_of(Enum)

BANDLOOM_NAMED(Filter);
BANDLOOM_NAMED(Coordinates);
BANDLOOM_NAMED(NearestMode);
BANDLOOM_NAMED(Edge);
BANDLOOM_NAMED(Aspect);
BANDLOOM_NAMED(Convention);
BANDLOOM_NAMED(PreprocessLike);
BANDLOOM_NAMED(ShuffleOrder);
BANDLOOM_NAMED(ActivationKind);
BANDLOOM_NAMED(PaddingMode);
BANDLOOM_NAMED(SparseLayout);
BANDLOOM_NAMED(SpmmStrategy);
BANDLOOM_NAMED(Precision);
BANDLOOM_NAMED(UpscaleEdge);

#undef BANDLOOM_NAMED

}  // namespace bandloom
