// The ways to compute a convolution from rows of interleaved channels.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "bandloom/epilogue.h"
#include "core/choices.h"
#include "cpu/conv/rows_ahead.h"
#include "cpu/conv/weights.h"
#include "cpu/simd/epilogue.h"

namespace bandloom::detail {

/// One pair of windows of a convolution: per group, a product of `depth` channels by `columns`.
struct WindowProduct {
  SlidingWindow y;
  SlidingWindow x;
  HeightWidth positions;  ///< of the whole output
  DType dtype;
  DType out;
  int64_t groups;
  int64_t depth;
  int64_t columns;
  DType weight_type;
  EpilogueForm epilogue;
  WeightKey key;
  std::vector<int64_t> channels;  ///< of each column of all groups; empty if they are the same
  /// If not, a pixel of the input may have more elements than channels.
  bool has_gapless_pixels = true;

  Isa isa() const { return key.isa; }
  /// `context` says what else its time depends on.
  template <class... Context>
  Choices choices(const Context&... context) const {
    return Choices::of("convolution on ", name_of(isa()), ": ", groups, " of ", depth, " ",
                       name_of(dtype), " to ", columns, " ", name_of(out), ", taps ", y.taps.count,
                       "x", x.taps.count, ", stride ", y.stride, "x", x.stride, ", dilation ",
                       y.dilation, "x", x.dilation, ", at ", positions[0], "x", positions[1],
                       context...);
  }
  int64_t channel_of(int64_t column) const { return channels.empty() ? column : channels[column]; }
  int64_t taps() const { return y.taps.count * x.taps.count; }
  /// Whether the channels of a row of taps are one run in memory.
  bool joins_taps() const { return groups == 1 && x.dilation == 1 && has_gapless_pixels; }
};

/// How a method wants its input rows and leaves its results.
struct RowFormat {
  Conversion conversion;
  std::byte padding{0};            ///< every byte of a pixel of zeros
  int64_t group_elements = 0;      ///< a group's channels, and zeros after them
  bool joins_taps = false;         ///< one pointer per row of taps, not one per tap
  bool overreads = false;          ///< past the last pixel of a row
  bool clips = false;              ///< it reads only `Batch::inside`, so zeros need not be stored
  int64_t staged_columns = 0;      ///< sums per staged pixel
  DType narrow_type = DType::f32;  ///< what it can store in `Batch::out` besides sums
  int64_t tile = 1;                ///< positions come in squares of this side
  int64_t batch = 1;               ///< the positions that it would like at once
};

/// The output itself, with gapless columns.
struct OutputRows {
  std::byte* const* rows = nullptr;  ///< null if finished sums may not go there
  int64_t pixel_bytes = 0;
  bool has_room = false;  ///< in each pixel, for all of `RowFormat::staged_columns`
};

/// The values that a method multiplies by and finishes with.
struct ConvOperands {
  const std::byte* weights = nullptr;  ///< as it has packed them
  CompiledEpilogue epilogue;
};

inline constexpr Range kEverywhere{0, std::numeric_limits<int64_t>::max() / 2};

/// Positions that a method computes at once.
struct Batch {
  const ConvOperands* operands = nullptr;
  int64_t rows = 0;
  int64_t pixels = 0;
  /// For each row of positions, the first pixel of each tap. With tiles, just the input rows.
  const std::byte* const* taps = nullptr;
  int64_t pixel_bytes = 0;
  /// Rows by pixels of f32 or i32, with room for a vector after the last pixel of each row.
  Matrix staging;
  OutputRows out;
  std::byte* workspace = nullptr;
  /// The input's rows and pixels, counted from the first that the batch reads, beyond which all is
  /// zeros. Unbounded if that is not known.
  std::array<Range, 2> inside = {kEverywhere, kEverywhere};
  RowsAhead next_input = {};
  RowsAhead output = {};
  RowsAhead next_output = {};

  /// The rows of taps of a row of positions that read more than zeros.
  Range rows_of_taps(const SlidingWindow& down, int64_t row) const {
    const auto taps_before = [&](int64_t y) {
      const int64_t distance = y - row * down.stride;
      if (distance > (down.taps.count - 1) * down.dilation) return down.taps.count;
      return distance <= 0 ? 0 : ceil_div(distance, down.dilation);
    };
    return {taps_before(inside[0].begin), taps_before(inside[0].end)};
  }

  /// Pixels by columns, of the output or of the staging.
  Matrix row_of(int64_t row, bool is_direct) const {
    if (is_direct) return {out.rows[row], out.pixel_bytes, 0};
    return {staging.from(row, 0).data, staging.column_stride, 0};
  }
};

/// It holds no weights, so that it can be cached.
class ConvMethod {
 public:
  virtual ~ConvMethod() = default;

  const WindowProduct& product() const { return product_; }
  const RowFormat& format() const { return format_; }
  int64_t packed_bytes() const { return packed_bytes_; }
  int64_t spare_bytes() const { return spare_bytes_; }
  int64_t table_bytes() const {
    return CompiledEpilogue::table_bytes(product_.epilogue, product_.groups * product_.columns);
  }

  /// Into `packed_bytes()` of zeros.
  virtual void pack(const GatheredWeights& gathered, const ChannelValues& zero_points,
                    std::byte* packed) const = 0;
  /// Fills `table_bytes()` at `tables`.
  ConvOperands bind(const std::byte* packed, const EpilogueView& epilogue,
                    std::byte* tables) const {
    CompiledEpilogue::Columns columns{product_.groups * product_.columns, product_.channels};
    if (excess_ != 0) {
      columns.weight_sums =
          reinterpret_cast<const int32_t*>(packed + packed_bytes_) - columns.count;
      columns.excess = excess_;
    }
    return {packed, {product_.isa(), epilogue, product_.epilogue, product_.out, columns, tables}};
  }

  virtual std::string explain() const = 0;
  /// For batches of up to this many positions.
  virtual int64_t workspace_size(int64_t /*positions*/) const { return 0; }
  /// Leaves finished sums. Returns whether they went to `batch.out` and not to the staging.
  virtual bool run(const Batch& batch) const = 0;

 protected:
  explicit ConvMethod(WindowProduct product) : product_(std::move(product)) {}

  /// Packings of one name are alike.
  void set_packing(std::string_view name, int64_t bytes) {
    product_.key.layout = name;
    packed_bytes_ = bytes;
  }

  RowFormat format_;
  int64_t spare_bytes_ = 0;  ///< that `pack` needs
  /// What the input's zero point leaves in each element. Unless it is 0, the packing ends with the
  /// sum of each column's weights.
  int32_t excess_ = 0;

 private:
  WindowProduct product_;
  int64_t packed_bytes_ = 0;
};

/// A method, and its estimated cycles per position: infinite where it does not apply.
struct MethodChoice {
  std::string_view name;
  double (*cycles)(const WindowProduct& problem);
  std::unique_ptr<ConvMethod> (*make)(const WindowProduct& problem);
};

extern const MethodChoice kDirectMethod;
extern const MethodChoice kInnerMethod;
extern const MethodChoice kDepthwiseMethod;
extern const MethodChoice kWinogradMethod;

struct ChosenMethod {
  const MethodChoice* choice;
  double cycles;
};
ChosenMethod choose_method(const WindowProduct& problem, bool allows_winograd,
                           const Choices& choices);

}  // namespace bandloom::detail
