// The geometry of the kernels that go down strips.
#pragma once

#include <optional>

#include "cuda/cost.h"
#include "cuda/resize/pass.h"

namespace bandloom::gpu {

/// The cycles are only estimated, but the bytes are counted, so those decide first.
struct StripCost {
  /// In a pass too large for the L2 cache, the margins that strips share add more than a quarter.
  bool rereads_much = false;
  double cycles = 0;

  auto operator<=>(const StripCost&) const = default;
};

/// Strips without their tables, and what they cost.
struct StripPlan {
  Strips strips;
  Grid grid;
  StripCost cost;
};

/// For a pass with two bands. `copies` of it share the GPU, each with at most `shared_bytes`.
std::optional<StripPlan> plan_strips(const Pass& pass, bool columns_first, const DeviceFacts& gpu,
                                     double copies, int shared_bytes);

/// Fills in all but the height, for strips of `width` by `depth` whose ring is filled `chunk` rows
/// at a time. Returns the ring's bytes, which are near `wanted_bytes` unless the band needs more.
std::optional<int64_t> lay_out_ring(const Pass& pass, int64_t width, int64_t depth, int64_t chunk,
                                    int64_t wanted_bytes, Strips& strips);

/// What a strip costs for each output row, and once.
struct StripWork {
  BlockWork per_input_row;
  BlockWork per_output_row;
  BlockWork once;
};

/// The blend from the ring, by a block of `threads`, and the bytes of a row on both sides.
StripWork ring_work(const Pass& pass, const Strips& strips, double threads);

/// Chooses the height, which trades the rows that two strips read against idle multiprocessors.
/// `plan` has all else, with the threads and the shared memory of its grid.
void choose_height(const Pass& pass, const StripWork& work, const DeviceFacts& gpu, double copies,
                   StripPlan& plan);
void set_height(const Pass& pass, int64_t height, StripPlan& plan);

std::string describe(const Strips& strips);

}  // namespace bandloom::gpu
