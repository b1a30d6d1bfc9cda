// The axes that an input and an output have in common.
#pragma once

#include <vector>

#include "cuda/kernels/contract/indexing.h"
#include "cuda/names.h"

namespace bandloom::gpu {

/// Kernels count the entries of an axis, and their blocks, in 31 bits. This leaves room to round
/// up.
inline constexpr int64_t kMaxCount = (int64_t{1} << 31) - (1 << 16);

struct CarriedAxis {
  int64_t size = 1;
  Offsets stride = {};
};

/// Drops those of one entry, joins those that continue each other on both sides, and puts first
/// the one with the shortest steps on the side that leads.
std::vector<CarriedAxis> merged(std::vector<CarriedAxis> axes, bool input_leads);

Planes planes_of(const std::vector<CarriedAxis>& axes);

inline Span span_of(Range range) {
  return {static_cast<int>(range.begin), static_cast<int>(range.size())};
}

/// Throws UnsupportedError beyond `kMaxCount`.
int checked_count(double count, std::string_view what);
void check_axis_count(size_t count);

}  // namespace bandloom::gpu
