// How a group of outputs, one per lane, finds its inputs.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace bandloom::detail {

/// A window of one or two vectors holds all the group's taps, or slides by a pixel for each tap.
/// With `halves`, each half of the group has a sliding window, and one permute picks two taps.
enum class Window : uint8_t { one_fixed, two_fixed, one_sliding, two_sliding, halves };
inline constexpr size_t kWindowKinds = 5;

struct WindowShape {
  int vectors;
  bool slides;
  int starts;  // windows per group
  int taps_at_once;

  constexpr int64_t padded(int64_t taps) const { return taps + taps % taps_at_once; }
  /// How many of the taps one position of the window serves.
  constexpr int64_t taps_in_view(int64_t taps) const { return slides ? taps_at_once : taps; }
  /// The elements that are read from a window's start.
  constexpr int64_t loaded(int64_t lanes, int64_t taps, int64_t channels) const {
    return vectors * lanes + (taps - taps_in_view(taps)) * channels;
  }
};

constexpr WindowShape shape_of(Window window) {
  constexpr std::array<WindowShape, kWindowKinds> kShapes{
      {{1, false, 1, 1}, {2, false, 1, 1}, {1, true, 1, 1}, {2, true, 1, 1}, {1, true, 2, 2}}};
  return kShapes[static_cast<size_t>(window)];
}

}  // namespace bandloom::detail
