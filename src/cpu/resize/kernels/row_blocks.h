#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/arithmetic.h"
#include "cpu/resize/kernels/kernels.h"

namespace bandloom::detail {

/// How many rows share each load from a table. With two vectors of window each, four rows fill
/// AVX2's sixteen registers.
inline constexpr int kRowsPerBlock = 4;

/// The pointers of `kRows` rows, copied so that stores cannot alias them. A short block repeats its
/// last row, which is then written several times with the same values.
template <class In, class Out, int kRows>
struct RowBlock {
  std::array<const In*, kRows> src;
  std::array<Out*, kRows> dst;

  RowBlock(const RowJob& job, int64_t first) {
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      const int64_t row = std::min(first + i, job.rows - 1);
      src[i] = static_cast<const In*>(job.src[row]);
      dst[i] = static_cast<Out*>(job.dst[row]);
    }
  }
};

/// Counted from position 0.
inline Range readable_elements(const RowJob& job) {
  return {job.in.begin * job.channels, job.in.begin * job.channels + job.readable};
}

/// The groups of `lanes` output elements that a job covers. Those in `inner` load nothing outside
/// the readable input: `loaded` elements from each of their `starts` windows.
struct WindowGroups {
  Range inner;
  std::array<Range, 2> ends;

  WindowGroups(const RowJob& job, int64_t lanes, int64_t starts, int64_t loaded) {
    const Range all{job.out.begin * job.channels / lanes,
                    ceil_div(job.out.end * job.channels, lanes)};
    // A margin makes up for later windows that start before earlier ones.
    const int64_t margin = job.x->largest_setback;
    const int64_t origin = job.in.begin * job.channels;
    const int64_t least = origin == 0 ? 0 : origin + margin;
    const int64_t most = origin + job.readable - loaded;
    const int64_t* const window = job.x->window_starts;
    const auto fits = [&](int64_t start) {
      return job.x->last_start <= most || start + margin <= most;
    };
    inner = all;
    while (inner.size() > 0 && window[inner.begin * starts] < least) ++inner.begin;
    while (inner.size() > 0 && !fits(window[inner.end * starts - 1])) --inner.end;
    ends = {Range{all.begin, inner.begin}, Range{inner.end, all.end}};
  }
};

/// As many outputs after `last` as fit `job.transposed.data` with their inputs.
inline Range next_piece(const RowJob& job, Range last) {
  const Range* const reach = job.x->reach;
  const int64_t room = reach[last.end].begin + job.transposed.pixels;
  const int64_t limit = std::min(job.out.end, last.end + job.transposed.pixels);
  const auto fits = [room](Range positions) { return positions.end <= room; };
  return {last.end, std::partition_point(reach + last.end, reach + limit, fits) - reach};
}

}  // namespace bandloom::detail
