#include "cpu/resize/column_kernel.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "core/arithmetic.h"
#include "cpu/core_rates.h"
#include "cpu/resize/kernels/row_blocks.h"

namespace bandloom::detail {
namespace {

// A window's table has a vector per tap, so with more taps than this it outweighs the rows.
constexpr int64_t kMaxWindowTaps = 24;
// One output's transposed taps should stay in the second-level cache.
constexpr int64_t kMaxTransposedBytes = 128 << 10;

// Below this, the order of the sums is the same for every layout.
constexpr int64_t kLeastLongTaps = 256;

// Each batch loads the tables, and filters its first row, again.
constexpr int64_t kBilinearRows = 8;

// Costs are rough cycles. The constants are for a core with two multiply-adds, two loads and one
// permute per cycle.
class FloatCosts {
 public:
  FloatCosts(const ColumnProblem& problem, DType sum)
      : problem_(problem),
        rates_(core_rates(problem.isa)),
        sum_(sum),
        lanes_(problem.kernels.vector_bytes / size_of(sum)),
        outputs_(static_cast<double>(problem.band.out_size())),
        in_vectors_(vectors(problem.band.position_count())),
        out_vectors_(vectors(problem.band.out_size())),
        taps_(problem.band.mean_taps()) {}

  double conversion(DType to) const { return to == problem_.stored ? 0 : 1.5 * in_vectors_; }

  double window(Window kind) const {
    // Only AVX-512 and NEON permute two vectors in one instruction.
    const double permute = 0.8 * rates_.permute;
    const double two_tables = problem_.kernels.vector_bytes == 32 ? 2 * permute + 0.6 : permute;
    const std::array per_tap{permute,          two_tables,    permute + 0.4,
                             two_tables + 1.2, permute + 0.8, 0.8};
    const int64_t taps = shape_of(kind, lanes_).padded(problem_.band.max_taps);
    double loads = kind == Window::two_fixed ? 2 : 1;
    if (kind == Window::per_output)
      loads += (taps == 2 ? 0.7 : 1.3) * static_cast<double>(lanes_ * ceil_div(taps, 4));
    return out_vectors_ * waste(kRowsPerBlock) *
           (loads + per_tap[static_cast<size_t>(kind)] * static_cast<double>(taps));
  }

  double across_channels() const {
    const auto per_pixel = static_cast<double>(ceil_div(problem_.channels, lanes_));
    return outputs_ * (1.5 + per_pixel * (0.5 + 0.75 * taps_));
  }

  double few_channels() const { return across_channels() + outputs_ * 0.5 * taps_; }

  double across_rows() const {
    const auto rows = static_cast<double>(problem_.rows);
    return (2.5 * in_vectors_ + (3.5 + taps_) * out_vectors_) *
           static_cast<double>(round_up(problem_.rows, lanes_)) / rows;
  }

  double dot() const { return outputs_ * (14 + 2 * taps_ / static_cast<double>(lanes_)); }

  double long_filter() const {
    const auto channels = static_cast<double>(problem_.channels);
    const double per_tap = problem_.channels <= 4
                               ? 0.7 * waste(kRowsPerBlock) * channels / static_cast<double>(lanes_)
                               : static_cast<double>(ceil_div(problem_.channels, lanes_));
    return outputs_ * (30 + per_tap * taps_);
  }

  DType sum() const { return sum_; }
  int64_t lanes() const { return lanes_; }

 private:
  double vectors(int64_t pixels) const {
    return static_cast<double>(ceil_div(pixels * problem_.channels, lanes_));
  }
  // A lone row has the whole table to itself.
  double waste(int64_t block) const { return problem_.rows < block ? 1.5 : 1; }

  const ColumnProblem& problem_;
  CoreRates rates_;
  DType sum_;
  int64_t lanes_;
  double outputs_;
  double in_vectors_;
  double out_vectors_;
  double taps_;
};

// A kernel that is not packed yet.
struct ColumnCandidate {
  ColumnKernel kernel;
  std::optional<WindowShape> window = {};
};

void add_by_pixel(const ColumnProblem& problem, const FloatCosts& costs,
                  std::vector<ColumnCandidate>& all) {
  const ResizeKernels& kernels = problem.kernels;
  const DType sum = costs.sum();
  const double conversion = costs.conversion(sum);
  const bool narrow = problem.channels < costs.lanes();
  all.push_back({{"vectors across channels", kernels.across_channels[sum], sum,
                  narrow ? kRowsPerBlock : 1, false, conversion + costs.across_channels()}});
  const int64_t tap_bytes = problem.band.max_span(1) * problem.channels * kernels.vector_bytes;
  if (narrow && tap_bytes <= kMaxTransposedBytes) {
    all.push_back({{"blocked product with the band, vectors across rows", kernels.across_rows[sum],
                    sum, costs.lanes(), true, conversion + costs.across_rows()}});
  }
  // It sums in another order, so it is kept for rows that nothing else can spread over the lanes.
  if (problem.channels == 1 && problem.rows < kRowsPerBlock) {
    all.push_back(
        {{"vectors along the taps", kernels.dot[sum], sum, 1, false, conversion + costs.dot()}});
  }
  const RowKernel direct = kernels.few_channels[problem.stored];
  if (direct != nullptr && sum == DType::f32 && problem.channels <= 4) {
    all.push_back({{"vectors across channels, converted as they are read", direct, problem.stored,
                    kRowsPerBlock, false, costs.few_channels()}});
  }
}

bool doubles_each_pixel(const Band& band) {
  for (int64_t i = 0; i < band.out_size(); ++i) {
    if (band.taps[i].first != i / 2) return false;
  }
  return true;
}

// Whether the band fits them or not.
void add_windows(const ColumnProblem& problem, const FloatCosts& costs,
                 std::vector<ColumnCandidate>& all) {
  constexpr std::array<std::string_view, kWindowKinds> kNames{
      "permutes of one window",        "permutes of a double window",
      "permutes of a sliding window",  "permutes of a sliding double window",
      "permutes of a window per half", "transposes of a window per output"};
  const int64_t taps = problem.band.max_taps;
  if (problem.channels >= costs.lanes() || taps < 1 || taps > kMaxWindowTaps) return;
  const auto& kernels = problem.kernels.window;
  for (size_t i = 0; i < kWindowKinds; ++i) {
    const auto kind = static_cast<Window>(i);
    const bool reads_stored = costs.sum() == DType::f32 && kernels[problem.stored][i] != nullptr;
    const DType from = reads_stored ? problem.stored : costs.sum();
    if (kernels[from][i] == nullptr || (kind == Window::per_output && problem.channels > 1))
      continue;
    all.push_back({{kNames[i], kernels[from][i], from, kRowsPerBlock, false,
                    costs.window(kind) + costs.conversion(from)},
                   shape_of(kind, costs.lanes())});
  }
}

}  // namespace

ColumnKernel float_columns(const ColumnProblem& problem, DType sum, const Choices& choices) {
  const FloatCosts costs(problem, sum);
  std::vector<ColumnCandidate> all;
  if (sum == DType::f32 && problem.band.max_taps >= kLeastLongTaps) {
    all.push_back({{"long sums, vectors along the taps", problem.kernels.long_filter, sum,
                    kRowsPerBlock, false, costs.conversion(sum) + costs.long_filter()}});
  }
  if (all.empty() || problem.band.max_taps <= kMostTapsInOneSum) add_by_pixel(problem, costs, all);
  add_windows(problem, costs, all);
  std::ranges::stable_sort(all, {}, [](const auto& each) { return each.kernel.cycles; });

  std::optional<WindowPacker> kept;
  const auto packer_for = [&](const WindowShape& shape) -> const WindowPacker& {
    const int64_t padded = shape.padded(problem.band.max_taps);
    if (!kept || kept->taps() != padded) kept.emplace(problem.band, problem.channels, padded);
    return *kept;
  };
  const auto fits = [&](const WindowShape& shape) {
    const WindowPacker& packer = packer_for(shape);
    const int64_t beyond_first = (shape.taps_in_view(packer.taps()) - 1) * problem.channels;
    return packer.spread(shape.lanes / shape.starts) + beyond_first <= shape.width;
  };
  std::vector<ColumnCandidate*> usable;
  std::vector<std::string_view> names;
  for (ColumnCandidate& each : all) {
    if (each.window && !fits(*each.window)) continue;
    usable.push_back(&each);
    names.push_back(each.kernel.name);
    if (!choices.are_open()) break;
  }
  auto& [kernel, window] = *usable[choices.among("kernel", names, 0)];
  kernel.packed =
      window ? packer_for(*window).floats(sum, *window) : pack_floats(problem.band, sum);
  return std::move(kernel);
}

std::optional<ColumnKernel> bilinear_columns(const ColumnProblem& problem) {
  const FloatCosts costs(problem, DType::f32);
  if (problem.band.max_taps != 2 || problem.channels >= costs.lanes()) return {};
  const WindowPacker packer(problem.band, problem.channels, 2);
  const int64_t vectors = ceil_div(packer.spread(costs.lanes()) + problem.channels, costs.lanes());
  if (vectors > 2 || problem.kernels.bilinear[problem.stored][0] == nullptr) return {};
  const Window kind = vectors == 1 ? Window::one_fixed : Window::two_fixed;
  return ColumnKernel{.name = "down the rows, from permutes of a window",
                      .kernel = problem.kernels.bilinear[problem.stored][vectors - 1],
                      .from = problem.stored,
                      .block = kBilinearRows,
                      .cycles = costs.window(kind),
                      .packed = packer.floats(DType::f32, shape_of(kind, costs.lanes()))};
}

ColumnKernel pick_columns(const ColumnProblem& problem) {
  const ResizeKernels& kernels = problem.kernels;
  const int64_t pixel_bytes = problem.channels * size_of(problem.stored);
  const int64_t lane_bytes = pixel_bytes % 4 == 0 ? 4 : 1;
  const int64_t vector_bytes = lane_bytes == 4 ? kernels.vector_bytes : kernels.permute_bytes;
  const int64_t lanes = vector_bytes / lane_bytes;
  const auto outputs = static_cast<double>(problem.band.out_size());
  const double vectors =
      outputs * static_cast<double>(pixel_bytes) / static_cast<double>(vector_bytes);
  const auto size = static_cast<uint64_t>(pixel_bytes);
  if (size <= 8 && std::has_single_bit(size) && doubles_each_pixel(problem.band) &&
      problem.band.in_size * pixel_bytes >= kernels.vector_bytes) {
    return {.name = "copies of each pixel twice",
            .kernel = kernels.pick_doubled[std::countr_zero(size)],
            .from = problem.stored,
            .block = kRowsPerBlock,
            .cycles = vectors};
  }
  if (2 * pixel_bytes <= vector_bytes) {
    const WindowPacker packer(problem.band, pixel_bytes / lane_bytes, 1);
    const int64_t windows = ceil_div(packer.spread(lanes), lanes);
    auto packed = windows <= 2 ? packer.picks(lane_bytes, lanes, windows * lanes) : std::nullopt;
    if (packed) {
      return {.name = "copies by permutes of a window",
              .kernel = (lane_bytes == 4 ? kernels.pick_words : kernels.pick_bytes)[windows - 1],
              .from = problem.stored,
              .block = kRowsPerBlock,
              .cycles = vectors * static_cast<double>(windows),
              .packed = std::move(*packed)};
    }
  }
  return {.name = "copies of pixels",
          .kernel = kernels.pick_pixels,
          .from = problem.stored,
          .block = kRowsPerBlock,
          .cycles = outputs + vectors};
}

ColumnKernel pillow_columns(const ColumnProblem& problem) {
  const int64_t lanes = problem.kernels.vector_bytes;
  constexpr int64_t kMostPillowBytes = 4 << 20;
  if (problem.band.max_span(1) * problem.channels * lanes > kMostPillowBytes) {
    return {.name = "Pillow's fixed point, vectors across channels",
            .kernel = problem.kernels.pillow_across_channels,
            .from = DType::u8,
            .cycles = 3 * static_cast<double>(std::ssize(problem.band.weights) *
                                              ceil_div(problem.channels, 4)),
            .packed = pack_pillow(problem.band)};
  }
  const double per_channel =
      4 * static_cast<double>(problem.band.position_count()) +
      static_cast<double>(problem.band.out_size()) * (10 + 4 * problem.band.mean_taps());
  return {
      .name = "Pillow's fixed point, vectors across rows",
      .kernel = problem.kernels.pillow_across_rows,
      .from = DType::u8,
      .block = lanes,
      .transposes = true,
      .cycles = per_channel * static_cast<double>(problem.channels) / static_cast<double>(lanes),
      .packed = pack_pillow(problem.band)};
}

std::optional<ColumnKernel> short_columns(const ColumnProblem& problem) {
  const ResizeKernels& kernels = problem.kernels;
  if (2 * problem.channels > kernels.permute_bytes || problem.band.max_taps == 0) return {};
  const int64_t taps = round_up(problem.band.max_taps, 2);
  const WindowPacker packer(problem.band, problem.channels, taps);
  if (packer.spread(kernels.permute_bytes / 2) + problem.channels > kernels.permute_bytes)
    return {};
  const int64_t vectors =
      ceil_div(2 * problem.band.out_size() * problem.channels, kernels.vector_bytes);
  return ColumnKernel{.name = "fixed point, permutes of a sliding window",
                      .kernel = kernels.window_bytes_to_shorts,
                      .from = DType::u8,
                      .block = kRowsPerBlock,
                      .cycles = static_cast<double>(vectors * (2 + taps)),
                      .packed = packer.bytes(kernels.vector_bytes, kernels.permute_bytes)};
}

}  // namespace bandloom::detail
