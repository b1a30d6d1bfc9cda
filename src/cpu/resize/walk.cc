#include "cpu/resize/walk.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "core/arithmetic.h"
#include "cpu/resize/pack_walk.h"

namespace bandloom::detail {
namespace {

// Spreads the cost of a call.
constexpr int64_t kWalkRows = 16;
// A row takes about as long to begin as this many elements take.
constexpr int64_t kShortestWalk = 128;

constexpr std::array<std::pair<Reading, std::string_view>, kReadings> kFastestFirst{
    {{Reading::halving, "constant shuffles of every second input"},
     {Reading::quartering, "constant shuffles of every fourth input"},
     {Reading::one_fixed, "blocks from a window"},
     {Reading::one_sliding, "blocks from a sliding window"},
     {Reading::two_fixed, "blocks from two windows"},
     {Reading::two_sliding, "blocks from two sliding windows"}}};

std::optional<ColumnKernel> fastest_walk(const ColumnProblem& problem, int64_t taps,
                                         const WalkKernels& family) {
  const auto& [kernels, band, channels, rows, stored, isa] = problem;
  const int64_t lanes = kernels.vector_bytes / (stored == DType::u8 ? 2 : 4);
  const int64_t elements = band.out_size() * channels;
  const bool is_ragged = elements % (kBlockVectors * lanes) != 0;
  if (taps > kMostWalkTaps || channels >= lanes ||
      std::max(elements, band.in_size * channels) <
          kShortestWalk * (is_ragged || taps > 2 ? 2 : 1)) {
    return {};
  }
  for (const auto& [reading, name] : kFastestFirst) {
    const RowKernel kernel = family[taps / 2 - 1][static_cast<size_t>(reading)];
    if (kernel == nullptr) continue;
    std::optional<PackedBand> packed = pack_walk({kernels, band, channels, taps, stored}, reading);
    if (!packed) continue;
    const int64_t cycles = ceil_div(elements, lanes) * (1 + taps * vectors_of(reading));
    return ColumnKernel{.name = name,
                        .kernel = kernel,
                        .from = stored,
                        .block = kWalkRows,
                        .cycles = static_cast<double>(cycles),
                        .packed = std::move(*packed)};
  }
  return {};
}

}  // namespace

int64_t walk_taps(const Band& rows, const Band& columns) {
  return round_up(std::max({columns.max_taps, rows.max_span(1), int64_t{2}}), 2);
}

std::optional<ColumnKernel> walk_both_axes(const ColumnProblem& problem, const Band& rows,
                                           DType to) {
  if (problem.stored != to && problem.stored != DType::f32) return {};
  const ResizeKernels& kernels = problem.kernels;
  const int64_t taps = walk_taps(rows, problem.band);
  std::optional<ColumnKernel> chosen = fastest_walk(
      problem, taps, (problem.stored == to ? kernels.walk : kernels.walk_from_sums)[to]);
  if (!chosen) return {};
  // Two passes share each load of the table among four rows, and need no masks.
  const std::vector<BlockEntry>& blocks = chosen->packed.block_entries;
  const int64_t padded = std::ranges::count(blocks, true, &BlockEntry::is_padded);
  if (taps > 2 && 2 * padded > std::ssize(blocks)) return {};
  return chosen;
}

std::optional<ColumnKernel> walk_columns(const ColumnProblem& problem, DType to) {
  if (problem.stored != DType::f32) return {};
  return fastest_walk(problem, round_up(std::max<int64_t>(problem.band.max_taps, 2), 2),
                      problem.kernels.along[to]);
}

}  // namespace bandloom::detail
