// Sums of taps. A `Sum` is a float, or an int for Pillow's fixed point. Taps are added from the
// last to the first, as on the CPU.
#pragma once

#include <cmath>

#include "contract/resize_jobs.h"
#include "elements.h"

namespace bandloom::gpu {

template <class Sum>
inline constexpr Sum kEmptySum = std::is_integral_v<Sum> ? 1 << (kFixedBits - 1) : 0;

template <class Sum, class T>
BANDLOOM_DEVICE Sum as_term(T value) {
  if constexpr (std::is_integral_v<Sum>) {
    return value;
  } else {
    return widen(value);
  }
}

BANDLOOM_DEVICE float add_tap(float sum, float weight, float term) {
  return fmaf(weight, term, sum);
}
BANDLOOM_DEVICE int add_tap(int sum, int weight, int term) {
  return sum + weight * term;
}

/// Ends a pass.
BANDLOOM_DEVICE float settled(float sum) {
  return sum;
}
BANDLOOM_DEVICE int settled(int sum) {
  return std::min(std::max(sum >> kFixedBits, 0), 255);
}

/// The taps of one output.
template <class Sum>
struct TapsOf {
  BANDLOOM_DEVICE TapsOf(const BandTable& band, const std::byte* tables, int output)
      : span(load_global(moved(band.taps.in(tables), output))),
        weights(moved(reinterpret_cast<const Sum*>(band.weights.in(tables)),
                      output * band.output_step)) {}

  /// Calls `visit` with each weight, from the last; they lie `step` apart. Two taps need no loop,
  /// whose counting would be half the work.
  template <int kUnrolled, class Visit>
  BANDLOOM_DEVICE void for_each(int step, const Visit& visit) const {
    if (span.count == 2) {
      const Sum first = load_global(weights);
      visit(load_global(moved(weights, step)));
      visit(first);
      return;
    }
    const Sum* weight = moved(weights, span.count * step);
    int left = span.count;
    BANDLOOM_UNROLL(1)
    for (; left >= kUnrolled; left -= kUnrolled) {
      BANDLOOM_UNROLL(4)
      for (int i = 0; i < kUnrolled; ++i) visit(load_global(weight = moved(weight, -step)));
    }
    BANDLOOM_UNROLL(1)
    for (; left > 0; --left) visit(load_global(weight = moved(weight, -step)));
  }

  BANDLOOM_DEVICE int end() const { return span.first + span.count; }

  Span span;
  const Sum* weights;
};

/// Likewise for any band: one that is missing, wraps around, or reads the fill value.
template <class Sum>
struct AnyTapsOf {
  BANDLOOM_DEVICE AnyTapsOf(const BandTable& table, const std::byte* all_tables, int index)
      : band(table),
        tables(all_tables),
        output(index),
        span(band.taps.exists() ? load_global(band.taps.in(tables) + output) : Span{output, 1}) {}

  BANDLOOM_DEVICE Sum weight(int tap) const {
    if (!band.taps.exists()) return std::is_integral_v<Sum> ? 1 << kFixedBits : 1;
    const int place = output * band.output_step + tap * band.tap_step;
    return bits_as<Sum>(load_global(band.weights.in(tables) + place));
  }
  /// Negative for the fill value.
  BANDLOOM_DEVICE int input(int tap) const {
    const int position = span.first + tap;
    return band.sources.exists() ? load_global(band.sources.in(tables) + position) : position;
  }

  const BandTable& band;
  const std::byte* tables;
  int output;
  Span span;
};

BANDLOOM_DEVICE Affine affine_of(const Filtering& filter, const std::byte* tables, int channel) {
  // Adding -0 changes nothing, not even the sign of a zero.
  if (!filter.affine.exists()) return {1, -0.0F};
  return load_global(filter.affine.in(tables) + channel * filter.affine_step);
}

template <class Sum>
BANDLOOM_DEVICE float finished(Sum sum, Affine affine) {
  if constexpr (std::is_integral_v<Sum>) {
    return fmaf(widen(static_cast<uint8_t>(settled(sum))), affine.gain, affine.offset);
  } else {
    return fmaf(sum, affine.gain, affine.offset);
  }
}

BANDLOOM_DEVICE void store_one(DType dtype, void* first, int64_t offset, float value) {
  with_type(dtype,
            [&]<class T>(T) { store_global(element_at<T>(first, offset), narrow<T>(value)); });
}

/// Whether `count` elements from `offset` on can be one access.
BANDLOOM_DEVICE bool is_aligned(DType dtype, const void* first, int64_t offset, int count) {
  const int64_t size = size_of(dtype);
  return is_aligned(static_cast<const std::byte*>(first) + offset * size, count * size);
}

/// Calls `visit` with a value of the input's type and one of the sums'.
template <class Visit>
auto with_input_and_sum(const Filtering& filter, const Visit& visit) {
  if (filter.as_pillow) return visit(uint8_t{}, int{});
  return with_type(filter.from, [&](auto element) { return visit(element, float{}); });
}

}  // namespace bandloom::gpu
