#include "cpu/resize/byte_passes.h"

#include <algorithm>
#include <utility>

namespace bandloom::detail {
namespace {

// In levels. A picture can bring about the whole error of the weights, so that stays under a half.
// Roundings on the way, which would all have to fall to one side, get a little more.
constexpr double kMaxWeightError = 0.49;
constexpr double kMaxColumnError = 0.2;
constexpr double kMaxError = 0.6;

std::optional<ColumnKernel> integer_columns(const ResizeKernels& kernels, const Band& band,
                                            int64_t channels, double row_gain) {
  // A sum of up to 255 * (1 + 3) / 2 levels then fits 32 bits.
  constexpr int kMostBits = 16;
  const int bits = std::min(short_weight_bits(band), kMostBits);
  if (channels < 3 || channels > 4 || band.is_pick() || bits < 0 ||
      row_gain * largest_gain(band) > 2.99) {
    return {};
  }
  PackedBand packed = pack_shorts(band, bits);
  if (packed.largest_error * row_gain > kMaxColumnError) return {};
  const double cycles = 3 * static_cast<double>(band.position_count()) +
                        static_cast<double>(band.out_size()) * (8 + 1.5 * band.mean_taps());
  const int64_t block = kernels.vector_bytes / 4;
  return ColumnKernel{.name = "fixed point, pairs of pixels across rows",
                      .kernel = kernels.filter_short_pixels,
                      .from = kShorts,
                      .block = block,
                      .transposes = true,
                      .cycles = cycles / static_cast<double>(block),
                      .packed = std::move(packed)};
}

}  // namespace

std::optional<BytePasses> choose_byte_passes(const ResizeKernels& kernels, const Band& rows,
                                             const Band* columns, int64_t channels,
                                             bool ends_in_bytes) {
  // Beyond this, 255 levels overflow the 16-bit rows.
  const double row_gain = largest_gain(rows);
  if (row_gain > 2) return {};
  // With no rounding to levels at the end, one to quarters keeps a constant; it adds at most a
  // third of a level.
  constexpr int kQuarters = 2;
  BytePasses passes{kernels.blend_bytes_by_ratios,
                    pack_ratios(rows, ends_in_bytes ? kShortRowBits : kQuarters),
                    {}};
  if (columns != nullptr) passes.columns = integer_columns(kernels, *columns, channels, row_gain);
  const double column_gain = columns != nullptr ? largest_gain(*columns) : 1;
  const double column_error = passes.columns ? passes.columns->packed.largest_error * row_gain : 0;
  const auto is_exact_enough = [&](int64_t roundings) {
    const double of_weights = passes.rows.largest_error * column_gain + column_error;
    const double of_rounding = static_cast<double>(roundings) * kShortRowRounding;
    return of_weights <= kMaxWeightError && of_weights + of_rounding * column_gain <= kMaxError &&
           passes.rows.constant_error + of_rounding < (ends_in_bytes ? 0.5 : 0.125);
  };
  if (is_exact_enough(ceil_div(rows.max_taps, 2))) return passes;

  passes.blend = kernels.blend_bytes_by_shorts;
  passes.rows = pack_shorts(rows, short_weight_bits(rows));
  if (is_exact_enough(1)) return passes;
  return {};
}

}  // namespace bandloom::detail
