// What the planners hand to the kernels. It is plain C++17, which BiSheng compiles.
#pragma once

#include <cstdint>

namespace bandloom::ascend {

/// The elements that a Vector core works on at once. In its buffer they are rows whose pitch is a
/// power of two.
constexpr int kBlock = 4096;
constexpr int kLeastPitch = 16;
/// The rows and the columns of the Cube's sums.
constexpr int kTile = 128;
/// The tiles of sums that may be on their way from a Cube core to its two Vector cores.
constexpr int kSlots = 2;
constexpr int kVectorCores = 2;
/// The rows of its input that a `RowsJob` keeps in the buffer.
constexpr int kKeptRows = 4;

using Address = uint64_t;
enum class Type : uint8_t { f16, bf16, f32 };
enum class Curve : uint8_t { none, relu, leaky_relu };

/// Tables are named by their offset in bytes, of which 0 means none.
struct Places {
  Address in = 0;
  Address weights = 0;
  Address out = 0;
  Address slots = 0;
  Address tables = 0;
};

struct Ending {
  Type type = Type::f32;
  Curve curve = Curve::none;
  float slope = 0;
  int64_t bias = 0;  ///< a table of floats
};

/// `run` neighbouring elements, repeated along four axes, of which the last is the innermost.
struct Box {
  int run = 1;
  int size[4] = {1, 1, 1, 1};
  int stride[4] = {};
  int pitch = kLeastPitch;
};

/// A block of outputs, whose weights are dense over `count` inputs.
struct DenseBlock {
  int64_t weights;  ///< the offset of the first, in elements
  int first;
  int count;
};

/// On the left, `out[o][line] = Σ w[o][k] · in[k][line]`; else `out[line][o] = Σ in[line][k] ·
/// w[k][o]`. A weight is the sum of `pieces` numbers. Strides count elements.
struct ProductJob {
  /// `direct` has the Cube store f32 itself. `sums` and then `ending` do without the slots' ring.
  enum class Part : uint8_t { direct, fused, sums, ending };

  Places at;
  Ending ending;  ///< its bias has `kBlock` values for each block: those of a row, repeated
  Part part = Part::fused;
  Type type = Type::f16;
  bool is_on_left = false;
  int buffers = 2;
  int pieces = 1;
  int block_size = kTile;
  int in_stride = 0;
  int weight_stride = 0;
  float scale = 1;
  int64_t blocks = 0;  ///< a table of `DenseBlock`
  int64_t outputs = 0;
  int64_t lines = 0;
  int64_t batch = 1;
  int64_t in_batch_stride = 0;
  int64_t weight_batch_stride = 0;
  int64_t piece_stride = 0;
};

struct Entry {
  int row;
  float weight;
};

/// `out[plane][o][:] = Σ weight · in[plane][row][:]`, over the entries of `o`.
struct RowsJob {
  Places at;
  Ending ending;  ///< its bias has a value for each `o`
  Type type = Type::f16;
  int group = 1;  ///< the planes in a block
  int pitch = kLeastPitch;
  int part_count = 1;
  int64_t parts = 0;    ///< a table of ints: the first `o` of each part, and the end
  int64_t starts = 0;   ///< a table of int64_t: the first entry of each `o`, and the end
  int64_t entries = 0;  ///< a table of `Entry`
  int64_t planes = 1;
  int64_t inputs = 0;
  int64_t outputs = 0;
  int64_t length = 0;  ///< of a row
};

struct Span {
  int first;
  int count;
};

/// A filter along rows. Each strip of `width` outputs has a table of ints and then one of floats,
/// both [tap][row][out_pitch]: where an input lies in its block, and its weight. A tap that an
/// output lacks reads the zero at `kBlock`.
struct FilterJob {
  Places at;
  Ending ending;
  Type type = Type::f16;
  int taps = 1;
  int rows = 1;
  int width = 0;
  int in_pitch = kLeastPitch;
  int out_pitch = kLeastPitch;
  int64_t spans = 0;  ///< a table of `Span`: the inputs of each strip
  int64_t weights = 0;
  int64_t lines = 0;
  int64_t inputs = 0;
  int64_t outputs = 0;
};

/// Tiles are read as one box and written as another.
struct ShuffleJob {
  static constexpr int kMostAxes = 8;
  struct Axis {
    int64_t tiles, in_stride, out_stride;
  };

  Places at;
  Box read;
  Box written;
  int unit = 2;       ///< the bytes of an element
  int count = 0;      ///< of `order`
  int64_t order = 0;  ///< a table of ints: where each element of the written block was read to
  int64_t tiles = 1;
  int rank = 0;
  Axis axes[kMostAxes] = {};
};

}  // namespace bandloom::ascend
