// A convolution's weight, and the packings that its methods have made of it.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "bandloom/buffer.h"
#include "bandloom/cpu.h"
#include "conv/geometry.h"
#include "simd/matrix.h"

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

/// All that a packing depends on.
struct WeightKey {
  Isa isa = Isa::scalar;
  bool transposed = false;
  int64_t groups = 1;
  WindowTaps y;
  WindowTaps x;
  ColumnOrder order;  ///< of a transposed convolution's phases
  std::vector<int32_t> zero_points;
  std::string_view layout;  ///< a method's name for it

  bool operator==(const WeightKey&) const = default;
};

/// The weights that a key selects, in their own type: tap, input channel of a group, column.
struct GatheredWeights {
  DType dtype;
  int64_t taps;
  int64_t depth;
  int64_t columns;
  Buffer data;

  /// Input channels by columns.
  Matrix of_tap(int64_t tap) const {
    const int64_t size = size_of(dtype);
    return {data.data() + tap * depth * columns * size, columns * size, size};
  }
};

struct Packing {
  Buffer data;
  std::vector<int32_t> column_sums = {};  ///< of integer weights, if the method needs them
};

/// Throws TooLargeError, before allocating, if the machine cannot hold the product of `sizes`.
Buffer zeroed_buffer(std::initializer_list<int64_t> sizes);

class WeightStore {
 public:
  /// Without a copy, `weight` must outlive the calls of `packing`.
  WeightStore(const ConstView& weight, bool copies);
  ~WeightStore();
  WeightStore(const WeightStore&) = delete;
  WeightStore& operator=(const WeightStore&) = delete;

  const ConstView& weight() const { return weight_; }
  const Layout& layout() const { return weight_.layout; }
  size_t byte_count() const;

  /// Calls `pack` unless this key has been packed before.
  std::shared_ptr<const Packing> packing(
      const WeightKey& key, const std::function<Packing(const GatheredWeights&)>& pack) const;

 private:
  struct Entry;

  GatheredWeights gather(const WeightKey& key) const;

  Buffer copy_;
  ConstView weight_;
  // Only ever pushed onto, so it needs no lock that a fork could leave held.
  mutable std::atomic<const Entry*> entries_{nullptr};
};

}  // namespace bandloom::detail
