#pragma once

#include <algorithm>
#include <cstdint>

#include "bandloom/tensor.h"

namespace bandloom::detail {

inline constexpr int64_t kCacheLine = 64;

/// For a >= 0 and b > 0.
constexpr int64_t ceil_div(int64_t a, int64_t b) {
  return (a + b - 1) / b;
}

constexpr int64_t round_up(int64_t a, int64_t multiple) {
  return ceil_div(a, multiple) * multiple;
}

/// A stride of at least `bytes` that spreads rows over the cache's sets.
constexpr int64_t round_up_to_odd_lines(int64_t bytes) {
  return round_up(bytes, kCacheLine) | kCacheLine;
}

/// For any a and b > 0.
template <class T>
constexpr T floor_div(T a, T b) {
  return a / b - (a % b < 0 ? 1 : 0);
}

constexpr int64_t floor_mod(int64_t a, int64_t b) {
  return a - floor_div(a, b) * b;
}

/// Empty ranges come out as {-1, -1}, which no index begins.
inline Range intersection(Range a, Range b) {
  const Range both{std::max(a.begin, b.begin), std::min(a.end, b.end)};
  return both.size() > 0 ? both : Range{-1, -1};
}

constexpr bool holds(Range range, int64_t index) {
  return static_cast<uint64_t>(index - range.begin) <
         static_cast<uint64_t>(range.end - range.begin);
}

/// The smallest range that holds both. An empty one holds nothing.
inline Range hull(Range a, Range b) {
  if (a.size() == 0 || b.size() == 0) return a.size() == 0 ? b : a;
  return {std::min(a.begin, b.begin), std::max(a.end, b.end)};
}

}  // namespace bandloom::detail
