// A convolution's weight, and the packings that its methods have made of it.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>
#include <vector>

#include "bandloom/buffer.h"
#include "bandloom/cpu.h"
#include "cpu/simd/matrix.h"
#include "ops/conv/geometry.h"
#include "ops/epilogue.h"

namespace bandloom::detail {

/// The columns of a product are the output channels times the outputs of a block.
struct ColumnOrder {
  int64_t per_channel = 1;
  int64_t per_row = 0;  ///< of the block
  int64_t per_column = 0;

  static ColumnOrder of(ShuffleOrder order, int64_t channels, int64_t rows, int64_t columns) {
    if (order == ShuffleOrder::crd) return {rows * columns, columns, 1};
    return {1, columns * channels, channels};
  }
  bool operator==(const ColumnOrder&) const = default;
};

/// All that a packing depends on, besides the weight and its zero points.
struct WeightKey {
  Isa isa = Isa::scalar;
  bool transposed = false;
  int64_t groups = 1;
  WindowTaps y;
  WindowTaps x;
  ColumnOrder order;        ///< of a transposed convolution's phases
  std::string_view layout;  ///< a method's name for it

  bool operator==(const WeightKey&) const = default;
};

/// The weights that a key selects, in their own type: tap, input channel of a group, column.
struct GatheredWeights {
  DType dtype;
  int64_t taps;
  int64_t depth;
  int64_t columns;
  std::byte* data;
  std::byte* spare;  ///< what the method has asked for to pack them

  /// Input channels by columns.
  Matrix of_tap(int64_t tap) const {
    const int64_t size = size_of(dtype);
    return {data + tap * depth * columns * size, columns * size, size};
  }
};

class ConvMethod;

/// The bytes that `pack_weight` needs beside its result.
int64_t packing_workspace(const ConvMethod& method);
/// Fills `method.packed_bytes()`. Both pointers are aligned.
void pack_weight(const ConvMethod& method, const InlineConstView& weight,
                 const ChannelValues& zero_points, std::byte* packed, std::byte* workspace);
Buffer packed_weight(const ConvMethod& method, const InlineConstView& weight,
                     const ChannelValues& zero_points = {});

class WeightStore {
 public:
  /// Without a copy, `weight` must outlive the calls of `packing`.
  WeightStore(const InlineConstView& weight, bool copies);
  ~WeightStore();
  WeightStore(const WeightStore&) = delete;
  WeightStore& operator=(const WeightStore&) = delete;

  const InlineConstView& weight() const { return weight_; }
  const InlineLayout& layout() const { return weight_.layout; }
  size_t byte_count() const;

  /// Packs the weight, unless that has been done in this way. The result lives as long as the
  /// store.
  const std::byte* packing(const ConvMethod& method, const ChannelValues& zero_points) const;

 private:
  struct Entry;

  Buffer copy_;
  InlineConstView weight_;
  // Only ever pushed onto, so it needs no lock that a fork could leave held.
  mutable std::atomic<const Entry*> entries_{nullptr};
};

}  // namespace bandloom::detail
