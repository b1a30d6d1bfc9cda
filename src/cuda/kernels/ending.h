// Applies an `Ending` to a tile. The sums pass through shared memory, so that stores are in the
// output's order whatever the layout of the fragments, and the activations are compiled once.
#pragma once

#include "activations.h"
#include "contract/fragments.h"
#include "contract/matmul_jobs.h"
#include "elements.h"

namespace bandloom::gpu {

template <class Visit>
constexpr auto with_float_type(DType dtype, const Visit& visit) {
  if (dtype == DType::f16) return visit(Half{});
  return dtype == DType::bf16 ? visit(BFloat{}) : visit(float{});
}

/// What `kCount` columns have in common in every row.
template <int kCount>
struct Channels {
  /// Those from `count` on repeat the last.
  BANDLOOM_DEVICE Channels(const Ending& ending, int first, int step, int count) {
    const auto load = [&](const Values& values, float (&to)[kCount]) {
      with_float_type(values.dtype, [&]<class T>(T) {
        BANDLOOM_UNROLL(8)
        for (int i = 0; i < kCount; ++i) {
          const int64_t offset = (first + std::min(i, count - 1) * step) * values.stride;
          to[i] = values.data == nullptr ? values.scalar
                                         : widen(load_global(element_at<T>(values.data, offset)));
        }
      });
    };
    load(ending.bias, bias);
    load(ending.slope, slope);
  }

  float bias[kCount];
  float slope[kCount];
};

template <int kCount>
BANDLOOM_DEVICE void activate(const Ending& ending, const Channels<kCount>& channels,
                              float (&values)[kCount]) {
  const auto each = [&](const auto& function) {
    BANDLOOM_UNROLL(8)
    for (int i = 0; i < kCount; ++i)
      values[i] = function(values[i] + channels.bias[i], channels.slope[i]);
  };
  switch (ending.activation) {
    case ActivationKind::none:
      return each([](float x, float) { return x; });
    case ActivationKind::relu:
      return each([](float x, float) { return x < 0 ? 0 : x; });
    case ActivationKind::leaky_relu:
    case ActivationKind::prelu:
      return each([](float x, float slope) { return sloped(x, slope); });
    case ActivationKind::clamp:
      return each([&](float x, float) {
        return x < ending.min ? ending.min : x > ending.max ? ending.max : x;
      });
    case ActivationKind::tanh:
      return each([](float x, float) { return tanhf(x); });
    case ActivationKind::sigmoid:
      return each([](float x, float) { return sigmoid(x); });
    case ActivationKind::silu:
      return each([](float x, float) { return gated(x, sigmoid(x)); });
    case ActivationKind::gelu:
      return each([](float x, float) { return gelu(x); });
    case ActivationKind::gelu_tanh:
      return each([](float x, float) { return gelu_by_tanh(x); });
  }
}

/// Finishes and stores the first `count` of some neighbouring sums.
template <int kCount>
BANDLOOM_DEVICE void finish(const Ending& ending, const Channels<kCount>& channels, TwoOffsets at,
                            int count, float (&values)[kCount]) {
  activate(ending, channels, values);
  const bool packs = kCount > 1 && count == kCount;
  if (ending.residual != nullptr) {
    with_float_type(ending.residual_type, [&]<class T>(T) {
      constexpr int kPacked = std::min<int>(kCount, 16 / sizeof(T));
      const T* const from = element_at<T>(ending.residual, at.residual);
      BANDLOOM_UNROLL(2)
      for (int first = 0; first < kCount; first += kPacked) {
        Pack<T, kPacked> pack{};
        if (packs) pack = load_written(reinterpret_cast<const Pack<T, kPacked>*>(from + first));
        BANDLOOM_UNROLL(8)
        for (int i = 0; i < kPacked; ++i) {
          if (!packs && first + i < count) pack.at[i] = load_written(from + first + i);
          values[first + i] += widen(pack.at[i]);
        }
      }
    });
  }
  with_float_type(ending.to, [&]<class T>(T) {
    T* const to = element_at<T>(ending.out, at.out);
    if constexpr (kCount > 1) {
      if (packs) return store_pack<kCount>(to, values);
    }
    BANDLOOM_UNROLL(8)
    for (int i = 0; i < kCount; ++i) {
      if (i < count) store_global(to + i, narrow<T>(values[i]));
    }
  });
}

/// Where a sum goes. With a `count` of 0 it lies beyond the output.
struct Destination {
  TwoOffsets at;
  int channel;
  int channel_step;  ///< to the next column's
  int count;         ///< of the columns from it that exist
};

BANDLOOM_DEVICE void finish_one(const Ending& ending, const Destination& to, float sum) {
  float values[1] = {sum};
  if (to.count > 0) finish(ending, Channels<1>(ending, to.channel, 0, 1), to.at, 1, values);
}

template <int kRows, int kColumns>
class SumTile {
 public:
  /// The block is done with its shared memory.
  BANDLOOM_DEVICE explicit SumTile(StoreOrder order)
      : order_(order), pitch_(order == StoreOrder::wide ? kColumns + 8 : kColumns + 9) {}

  /// `column` is even.
  BANDLOOM_DEVICE void put(int row, int column, float left, float right) const {
    if (order_ == StoreOrder::wide) {
      store_shared(reinterpret_cast<Pack<float, 2>*>(wide_slot(row, column)), {{left, right}});
    } else {
      store_shared(slot(row, column), left);
      store_shared(slot(row, column + 1), right);
    }
  }

  /// A warp's fragments, from this corner.
  template <int kDown, int kAcross>
  BANDLOOM_DEVICE void put(int top, int left, const float (&sums)[kDown][kAcross][4]) const {
    const Cell own = cell_of_sum(thread_index() % kWarp, 0);
    const auto put_all = [&] {
      BANDLOOM_UNROLL(64)
      for (int i = 0; i < 2 * kDown * kAcross; ++i) {
        const float* const pair = &sums[i / 2 / kAcross][i / 2 % kAcross][i % 2 * 2];
        put(top + i / 2 / kAcross * kMmaRows + i % 2 * 8 + own.row,
            left + i / 2 % kAcross * kMmaColumns + own.column, pair[0], pair[1]);
      }
    };
    // NOLINTNEXTLINE(bugprone-branch-clone,misc-redundant-expression): a copy for each order.
    order_ == StoreOrder::wide ? put_all() : put_all();
  }

  /// `locate(row, column)` gives a `Destination`. Down columns, `abreast` columns are neighbours.
  template <class Locate>
  BANDLOOM_DEVICE void store(const Ending& ending, const Locate& locate,
                             Divisor abreast = {}) const {
    sync_block();
    if (order_ == StoreOrder::wide) return store_wide(ending, locate);
    const int columns = abreast.divide(kColumns + abreast.value() - 1).whole * abreast.value();
    BANDLOOM_UNROLL(1)
    for (int item = thread_index(); item < kRows * columns; item += thread_count()) {
      const Quotient line = abreast.divide(item);
      const bool goes_down = order_ == StoreOrder::down_columns;
      const int row = goes_down ? line.whole % kRows : item / kColumns;
      const int column =
          goes_down ? line.whole / kRows * abreast.value() + line.rest : item % kColumns;
      if (row < kRows && column < kColumns)
        finish_one(ending, locate(row, column), load_shared(slot(row, column)));
    }
  }

 private:
  BANDLOOM_DEVICE float* slot(int row, int column) const {
    return reinterpret_cast<float*>(shared_memory()) + row * pitch_ + column;
  }

  // The first four of every eight columns lie together, so that neighbouring threads read
  // neighbours.
  BANDLOOM_DEVICE float* wide_slot(int row, int column) const {
    return slot(row, column / 8 * 4 + column % 4 + (column & 4) / 4 * (kColumns / 2 + 4));
  }

  template <class Locate>
  BANDLOOM_DEVICE void store_wide(const Ending& ending, const Locate& locate) const {
    constexpr int kInRow = kColumns / kWideColumns;
    const int column = thread_index() % kInRow * kWideColumns;
    const Destination own = locate.column(column);
    if (own.count <= 0) return;
    const int count = std::min(own.count, +kWideColumns);
    const Channels<kWideColumns> channels(ending, own.channel, own.channel_step, count);
    BANDLOOM_UNROLL(1)
    for (int row = thread_index() / kInRow; row < kRows; row += thread_count() / kInRow) {
      const Destination to = locate(row, column);
      if (to.count <= 0) continue;
      float values[kWideColumns];
      BANDLOOM_UNROLL(2)
      for (int first = 0; first < kWideColumns; first += 4) {
        const auto quad =
            load_shared(reinterpret_cast<const Pack<float, 4>*>(wide_slot(row, column + first)));
        BANDLOOM_UNROLL(4)
        for (int i = 0; i < 4; ++i) values[first + i] = quad.at[i];
      }
      finish(ending, channels, to.at, count, values);
    }
  }

  StoreOrder order_;
  int pitch_;
};

/// A tile of a `MatrixOutput`.
struct InMatrix {
  BANDLOOM_DEVICE Destination column(int index) const {
    const int at = left + index;
    return {{first.out + at * output.column_stride.out,
             first.residual + at * output.column_stride.residual},
            at,
            1,
            output.columns - at};
  }

  BANDLOOM_DEVICE Destination operator()(int row, int index) const {
    Destination to = column(index);
    const int at = top + row;
    to.at = {to.at.out + at * output.row_stride.out,
             to.at.residual + at * output.row_stride.residual};
    if (output.channels_are_rows) to.channel = at;
    if (at >= output.rows) to.count = 0;
    return to;
  }

  const MatrixOutput& output;
  int top;
  int left;
  TwoOffsets first;
};

}  // namespace bandloom::gpu
