// How the kernels that do both axes at once read a row.
#pragma once

#include <cstddef>
#include <cstdint>

namespace bandloom::detail {

/// They take two or four taps on both axes; a band with fewer is padded.
inline constexpr int64_t kMostWalkTaps = 4;
/// A block of outputs is this many vectors of sums.
inline constexpr int64_t kBlockVectors = 2;

/// The first four are as in `Window`. The others are for one channel whose outputs lie two or four
/// inputs apart and have the same weights, but at the ends.
enum class Reading : uint8_t {
  one_fixed,
  two_fixed,
  one_sliding,
  two_sliding,
  halving,
  quartering
};
inline constexpr size_t kReadings = 6;

constexpr int64_t vectors_of(Reading reading) {
  if (reading == Reading::quartering) return 4;
  return reading == Reading::one_fixed || reading == Reading::one_sliding ? 1 : 2;
}
constexpr bool slides(Reading reading) {
  return reading == Reading::one_sliding || reading == Reading::two_sliding;
}
constexpr bool is_strided(Reading reading) {
  return reading == Reading::halving || reading == Reading::quartering;
}

/// Blocks that are alike share an entry of the table, so a periodic band keeps one period.
struct BlockEntry {
  uint32_t offset = 0;  ///< in bytes
  /// Some of its weights are zeros, which must not meet a NaN.
  bool is_padded = false;
};

/// A weight on bytes is `coarse / 2^6 + fine / 2^13`, both of 8 bits.
inline constexpr int kFineWeightBits = 7;

}  // namespace bandloom::detail
