// The ways to compute a convolution from rows of interleaved channels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "bandloom/epilogue.h"
#include "conv/rows_ahead.h"
#include "conv/weights.h"
#include "core/choices.h"
#include "simd/epilogue.h"

namespace bandloom::detail {

/// One pair of windows of a convolution: per group, a product of `depth` channels by `columns`.
struct ConvProblem {
  SlidingWindow y;
  SlidingWindow x;
  HeightWidth positions;  ///< of the whole output
  DType dtype;
  DType out;
  int64_t groups;
  int64_t depth;
  int64_t columns;
  const Epilogue* epilogue;
  const WeightStore* weights;
  WeightKey key;
  std::vector<int64_t> channels;  ///< of each column of all groups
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

/// Positions that a method computes at once.
struct Batch {
  int64_t rows = 0;
  int64_t pixels = 0;
  /// For each row of positions, the first pixel of each tap. With tiles, just the input rows.
  const std::byte* const* taps = nullptr;
  int64_t pixel_bytes = 0;
  /// Rows by pixels of f32 or i32, with room for a vector after the last pixel of each row.
  Matrix staging;
  OutputRows out;
  std::byte* workspace = nullptr;
  RowsAhead next_input = {};
  RowsAhead output = {};
  RowsAhead next_output = {};

  /// Pixels by columns, of the output or of the staging.
  Matrix row_of(int64_t row, bool is_direct) const {
    if (is_direct) return {out.rows[row], out.pixel_bytes, 0};
    return {staging.from(row, 0).data, staging.column_stride, 0};
  }
};

class ConvMethod {
 public:
  virtual ~ConvMethod() = default;

  const RowFormat& format() const { return format_; }
  const CompiledEpilogue& epilogue() const { return epilogue_; }

  virtual std::string explain() const = 0;
  /// For batches of up to this many positions.
  virtual int64_t workspace_size(int64_t /*positions*/) const { return 0; }
  /// Leaves finished sums. Returns whether they went to `batch.out` and not to the staging.
  virtual bool run(const Batch& batch) const = 0;

 protected:
  RowFormat format_;
  CompiledEpilogue epilogue_;
};

/// A method, and its estimated cycles per position: infinite where it does not apply.
struct MethodChoice {
  std::string_view name;
  double (*cycles)(const ConvProblem& problem);
  std::unique_ptr<ConvMethod> (*make)(const ConvProblem& problem);
};

extern const MethodChoice kDirectMethod;
extern const MethodChoice kInnerMethod;
extern const MethodChoice kDepthwiseMethod;
extern const MethodChoice kWinogradMethod;

struct ChosenMethod {
  const MethodChoice* choice;
  double cycles;
};
ChosenMethod choose_method(const ConvProblem& problem, bool allows_winograd,
                           const Choices& choices);

}  // namespace bandloom::detail
