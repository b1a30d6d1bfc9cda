// Makes the batches of a method, for a convolution of tensors and for a layer of a model alike.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/workspace.h"
#include "cpu/conv/method.h"

namespace bandloom::detail {

/// What a method may read past an input row, or write past a staged one: the pixels that a
/// depthwise kernel joins, and a vector after those.
inline constexpr int64_t kConvRowSlack = 2 * (4 * kMaxLanes * kMaxLanes);

class ConvDriver {
 public:
  ConvDriver() = default;
  /// For batches of at most `rows` by `pixels`. It refers to `method`.
  ConvDriver(const ConvMethod& method, int64_t rows, int64_t pixels, Carver& carver)
      : method_(&method),
        staging_stride_(round_up_to_odd_lines(
            checked_bytes({4, pixels, method.format().staged_columns}, "the workspace") +
            kConvRowSlack)),
        taps_(carver.take(rows * method.product().taps(), sizeof(void*))),
        out_rows_(carver.take(rows, sizeof(void*))),
        staging_(carver.take(rows, staging_stride_)),
        own_(carver.take(method.workspace_size(rows * pixels))) {}

  /// Room for the table of `OutputRows`.
  std::byte** out_rows(std::byte* workspace) const {
    return reinterpret_cast<std::byte**>(workspace + out_rows_);
  }

  /// A batch that goes to the staging. `input_row(y, use)` gives the first pixel that the positions
  /// read in row y, padding included; `use` counts the calls.
  template <class InputRow>
  Batch batch(const ConvOperands& operands, Range rows, int64_t pixels, int64_t pixel_bytes,
              std::byte* workspace, const InputRow& input_row) const {
    const RowFormat& format = method_->format();
    const SlidingWindow& down = method_->product().y;
    const SlidingWindow& across = method_->product().x;
    auto* const taps = reinterpret_cast<const std::byte**>(workspace + taps_);
    const std::byte** next = taps;
    int64_t use = 0;
    if (format.tile > 1) {
      const Range reach = down.reach(rows);
      for (int64_t y = reach.begin; y < reach.end; ++y) *next++ = input_row(y, use++);
    } else {
      const int64_t runs = format.joins_taps ? 1 : across.taps.count;
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        for (int64_t tap = 0; tap < down.taps.count; ++tap) {
          const std::byte* const first =
              input_row(down.start + row * down.stride + tap * down.dilation, use++);
          for (int64_t i = 0; i < runs; ++i) *next++ = first + i * across.dilation * pixel_bytes;
        }
      }
    }
    return {.operands = &operands,
            .rows = rows.size(),
            .pixels = pixels,
            .taps = taps,
            .pixel_bytes = pixel_bytes,
            .staging = {workspace + staging_, staging_stride_, 4 * format.staged_columns},
            .out = {},
            .workspace = workspace + own_};
  }

 private:
  const ConvMethod* method_ = nullptr;
  int64_t staging_stride_ = 0;
  // Offsets in the workspace.
  int64_t taps_ = 0;
  int64_t out_rows_ = 0;
  int64_t staging_ = 0;
  int64_t own_ = 0;
};

}  // namespace bandloom::detail
