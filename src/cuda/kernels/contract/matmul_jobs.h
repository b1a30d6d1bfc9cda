// The arguments of the kernels that multiply dense and sparse matrices.
#pragma once

#include "ending.h"

namespace bandloom::gpu {

/// The main loop goes this deep in one step: a line of 128 bytes.
inline constexpr int kStepDepth = 64;
inline constexpr int kLineBytes = 128;
inline constexpr int kProductThreads = 128;
inline constexpr int kDenseStages = 3;

/// An operand, as the rows of A or the columns of B by their depth.
struct Matrix {
  const void* data = nullptr;
  int size = 0;
  int depth = 0;
  int64_t stride = 0;
  int64_t depth_stride = 0;
  /// Its lines in shared memory then run across the depth.
  bool is_transposed = false;
  /// Those lines are gapless and aligned, so they are copied 16 bytes at a time in the background.
  bool copies_async = false;
};

constexpr int stage_bytes(int size, bool is_transposed) {
  return (is_transposed ? (size + kStepDepth - 1) / kStepDepth * kStepDepth : size) * kLineBytes;
}

struct MatrixOutput {
  Ending ending;
  int rows = 0;
  int columns = 0;
  TwoOffsets row_stride;
  TwoOffsets column_stride;
  bool channels_are_rows = false;
  StoreOrder order = StoreOrder::along_rows;
};

/// A product whose depth is split leaves the sums of each part in f32, this far apart.
struct Parts {
  int count = 1;
  int steps = 0;  ///< of each
  int64_t stride = 0;
};

struct DenseProduct {
  DType dtype = DType::f16;
  Matrix a;
  Matrix b;
  MatrixOutput output;
  int side = 128;  ///< of a tile
  Divisor row_tiles;
  Divisor column_tiles;
  Parts parts;       ///< the slices of the grid
  Planes of_inputs;  ///< the batch, with A's and B's strides
  Planes of_outputs;
};

struct MatmulJob : DenseProduct {};

inline constexpr int kFloatSide = 128;
inline constexpr int kFloatDepth = 8;

/// In f32, on the vector units.
struct FloatMatmulJob : DenseProduct {};

/// Adds the parts of each sum in their order, and finishes it.
struct FinishJob {
  MatrixOutput output;
  const float* sums = nullptr;  ///< [part][row][column]
  Divisor inner;                ///< the rows or the columns, as the output's order has it
  int parts = 1;
  const int* parts_of_shelf = nullptr;  ///< if that differs between a sparse matrix's shelves
};

/// A block takes a *shelf* of a sparse matrix's rows, and each warp a *band* of it.
inline constexpr int kBandRows = 32;
inline constexpr int kShelfRows = kBandRows * kProductThreads / kWarp;
inline constexpr int kSparseStages = 4;

/// A *segment* is one step of one band: eight fragments of A, by their depth and then their rows.
///
/// With masks, it has 64 bits for each lane, in the order of its registers, and then the values of
/// each lane in turn. For 2:4 it has four compressed fragments, and then their metadata.
inline constexpr int kMaskBytes = 8 * kWarp;
inline constexpr int kCompressedBytes = 4 * 16 * kWarp;
inline constexpr int kTwoOfFourBytes = kCompressedBytes + 4 * 2 * kWarp;

struct alignas(16) SparseTask {
  int shelf;
  int first_step;
  int end_step;
  int part;
};

struct TiledSparseProduct {
  DType dtype = DType::f16;
  const std::byte* segments = nullptr;
  const uint32_t* starts = nullptr;  ///< of each [band][step] and of the end, in units of 16 bytes
  int steps = 0;
  int segment_bytes = 0;  ///< of the largest
  const SparseTask* tasks = nullptr;
  Matrix x;
  MatrixOutput output;
  int tile_columns = 16;  ///< or 64
  Divisor column_tiles;
  int64_t part_stride = 0;
};

struct SparseJob : TiledSparseProduct {};
struct TwoOfFourJob : TiledSparseProduct {};

struct alignas(8) SparseEntry {
  int column;
  float value;
};

/// What one warp sums. The `parts` warps from the first of a row share it; the others have 0 there.
struct alignas(16) RowTask {
  int row;
  int begin;
  int end;
  int parts;
};

/// Multiplies the non-zeros alone.
struct SparseRowsJob {
  DType dtype = DType::f32;  ///< of x
  const SparseEntry* entries = nullptr;
  const RowTask* tasks = nullptr;
  Matrix x;
  MatrixOutput output;
  int column_lanes = 1;  ///< a power of two; the rest of a warp share the entries
  Divisor column_tiles;
};

}  // namespace bandloom::gpu
