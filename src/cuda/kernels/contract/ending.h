// What becomes of a product's sums: `cast(activation(sum + bias) + residual)`.
#pragma once

#include "bandloom/epilogue.h"
#include "bandloom/tensor.h"
#include "indexing.h"

namespace bandloom::gpu {

/// One for each channel, or without `data` the same for all.
struct Values {
  const void* data = nullptr;
  int64_t stride = 0;
  DType dtype = DType::f32;
  float scalar = 0;
};

struct Ending {
  void* out = nullptr;
  DType to = DType::f32;
  ActivationKind activation = ActivationKind::none;
  Values bias;
  Values slope;
  float min = 0;
  float max = 0;
  const void* residual = nullptr;
  DType residual_type = DType::f32;
};

/// Of the output, and of the residual.
struct TwoOffsets {
  int64_t out = 0;
  int64_t residual = 0;
};

/// The neighbouring columns that a thread finishes at once, where they are one or two accesses.
inline constexpr int kWideColumns = 8;

/// How neighbouring threads take the sums of a tile.
enum class StoreOrder : uint8_t {
  wide,  ///< eight columns each, which are neighbours in memory and aligned
  along_rows,
  down_columns,
};

/// The shared memory in which a tile's sums change their order.
constexpr int bytes_to_finish(int rows, int columns) {
  return rows * (columns + 9) * 4;
}

}  // namespace bandloom::gpu
