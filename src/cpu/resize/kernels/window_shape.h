// How a group of outputs, one per lane, finds its inputs.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "core/arithmetic.h"

namespace bandloom::detail {

/// A window of one or two vectors holds all the group's taps, or slides by a pixel for each tap.
/// With `halves`, each half of the group has a sliding window, and one permute picks two taps.
/// With `per_output`, for one channel of f32, each lane has a window of four taps, and the windows
/// are transposed.
enum class Window : uint8_t { one_fixed, two_fixed, one_sliding, two_sliding, halves, per_output };
inline constexpr size_t kWindowKinds = 6;

struct WindowShape {
  int64_t lanes;
  int64_t width;  // of a window, in elements
  bool slides;
  int64_t starts;  // windows per group
  int64_t taps_at_once;

  constexpr int64_t padded(int64_t taps) const {
    return taps == 2 ? taps : round_up(taps, taps_at_once);
  }
  /// How many of the taps one position of the window serves.
  constexpr int64_t taps_in_view(int64_t taps) const {
    return slides ? std::min(taps, taps_at_once) : taps;
  }
  /// The elements that are read from a window's start.
  constexpr int64_t loaded(int64_t taps, int64_t channels) const {
    return width + (taps - taps_in_view(taps)) * channels;
  }
};

constexpr WindowShape shape_of(Window window, int64_t lanes) {
  const std::array<WindowShape, kWindowKinds> shapes{{{lanes, lanes, false, 1, 1},
                                                      {lanes, 2 * lanes, false, 1, 1},
                                                      {lanes, lanes, true, 1, 1},
                                                      {lanes, 2 * lanes, true, 1, 1},
                                                      {lanes, lanes, true, 2, 2},
                                                      {lanes, 4, true, lanes, 4}}};
  return shapes[static_cast<size_t>(window)];
}

}  // namespace bandloom::detail
