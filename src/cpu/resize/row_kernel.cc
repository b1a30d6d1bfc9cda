#include "cpu/resize/row_kernel.h"

#include <algorithm>

namespace bandloom::detail {
namespace {

// Shorter rows spend their time in beginning.
constexpr int64_t kLeastSharedElements = 128;
// So many rows side by side leave the cache, or make a large ring.
constexpr int64_t kLeastWideTaps = 64;
// The open outputs are loaded and stored once for this many rows.
constexpr int64_t kLeastRowsPerOutput = 4;

bool suits_accumulation(const RowProblem& problem, const Choices& choices) {
  const Band& band = problem.band;
  if (band.max_taps < 3 || !moves_forwards(band)) return false;
  if (band.max_taps >= kLeastWideTaps) return true;
  return problem.reads_input &&
         choices.flag("each row once",
                      band.position_count() >= kLeastRowsPerOutput * band.out_size() &&
                          band.max_taps >= 2 * kLeastRowsPerOutput &&
                          problem.elements >= kLeastSharedElements);
}

bool suits_a_few_outputs(const RowProblem& problem, const Choices& choices) {
  const Band& band = problem.band;
  if (problem.sum != DType::f32 || problem.kernels.overlapping_blend[problem.stored] == nullptr ||
      band.max_taps < 3 || std::ranges::min(band.taps, {}, &Taps::count).count == 0) {
    return false;
  }
  // It pays once three outputs share a row. As the last step it needs a closing copy.
  const double sharing = band.mean_taps() * static_cast<double>(band.out_size()) /
                         static_cast<double>(band.position_count());
  return choices.flag("several rows at once", sharing > 2.9 &&
                                                  band.max_taps >= (problem.is_last ? 12 : 6) &&
                                                  problem.elements >= kLeastSharedElements);
}

}  // namespace

RowBlend choose_row_blend(const RowProblem& problem, const Choices& choices) {
  if (suits_accumulation(problem, choices)) return RowBlend::accumulation;
  return suits_a_few_outputs(problem, choices) ? RowBlend::a_few_outputs : RowBlend::one_output;
}

bool moves_forwards(const Band& band) {
  return std::ranges::equal(band.taps, band.reach, [](const Taps& taps, Range reach) {
    return taps.count > 0 && taps.count == reach.size();
  });
}

int64_t most_open_outputs(const Band& band) {
  int64_t most = 1;
  for (int64_t i = 0; i + most < band.out_size();) {
    ++(band.reach[i + most].begin < band.reach[i].end ? most : i);
  }
  return most;
}

}  // namespace bandloom::detail
