// The tables of the kernels that do both axes at once. Each block of outputs has a start for each
// of its windows, and an entry, which holds what follows for each of its vectors in turn.
#pragma once

#include <cstdint>
#include <optional>

#include "cpu/resize/pack.h"

namespace bandloom::detail {

struct WalkProblem {
  const ResizeKernels& kernels;
  const Band& band;
  int64_t channels;
  int64_t taps;  // 2 or 4
  DType stored;
};

/// Empty if the band cannot be read in that way. The entries hold:
/// - for floats, a vector of indices per tap, or one if the window slides, or none if it is
///   strided; and a vector of weights per tap.
/// - for bytes, a vector of indices per part of the window; and per pair of taps, a vector of
///   coarse weights and one of fine weights. `weight_bits` says whether any fine one is not 0.
std::optional<PackedBand> pack_walk(const WalkProblem& problem, Reading reading);

}  // namespace bandloom::detail
