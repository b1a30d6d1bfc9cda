// The arguments of the kernels that resize. A kernel sees up to two resized axes, x and y, and one
// carried axis, its *channels*. For channels first those are planes, and for channels last they lie
// inside a pixel. All other axes are `Planes`.
#pragma once

#include "bandloom/tensor.h"
#include "indexing.h"

namespace bandloom::gpu {

/// Pillow sums bytes with weights of this many bits, and rounds to bytes after each pass.
inline constexpr int kFixedBits = 22;

/// Without `taps`, each output is the input of the same index.
struct BandTable {
  Table<Span> taps;
  /// Floats, or Pillow's integers. Tap t of output o is at `o * output_step + t * tap_step`.
  Table<uint32_t> weights;
  int output_step = 0;
  int tap_step = 0;
  /// The input of each position, or -1 for the fill value. Without it a position is an input.
  Table<int> sources;
  /// For each output, positions that hold its taps and whose two ends never move back.
  Table<Span> reach;
  int outputs = 1;
};

struct Strides {
  int64_t x = 0;
  int64_t y = 0;
  int64_t channel = 0;
};

struct alignas(8) Affine {
  float gain;
  float offset;
};

/// What all kernels that sum have in common.
struct Filtering {
  DType from = DType::f32;
  DType to = DType::f32;
  bool as_pillow = false;
  BandTable x;
  BandTable y;
  int channels = 1;
  Strides in;
  Strides out;
  float fill = 0;
  Table<Affine> affine;
  int affine_step = 0;  ///< 0 if one entry serves all channels
};

struct Pixel {
  int x;
  int channel;
};

/// The order in which neighbouring threads take the elements of a strip's row.
struct RowOrder {
  Divisor inner;
  bool has_channels_inside = false;
  /// The strides let four elements, from any multiple of four, be one aligned access.
  bool packs = false;

  constexpr Pixel pixel_of(int element) const {
    const Quotient at = inner.divide(element);
    return has_channels_inside ? Pixel{at.whole, at.rest} : Pixel{at.rest, at.whole};
  }
};

inline constexpr int kQuad = 4;
/// The rows that a thread sums at once in a pass along x, as the first pass and as the second.
inline constexpr int kFirstRows = 8;
inline constexpr int kSecondRows = 4;

/// How many blocks of strips the registers of a multiprocessor must hold.
inline constexpr int kStripBlocks = 3;

/// A block goes down a strip of the output, a batch of rows at a time. The first pass fills rows in
/// shared memory, and the second reads them.
struct Strips {
  Filtering filter;
  /// Then the rows in shared memory are a ring of filtered input rows, in the order of `writes`.
  /// If not, they are one batch of blended input rows, in the order of `reads`.
  bool columns_first = true;

  int width = 1;   ///< in output pixels
  int depth = 1;   ///< in channels
  int height = 1;  ///< in output rows
  int batch = 1;
  Divisor across_channels;  ///< how many strips there are in each direction
  Divisor across_x;
  Divisor across_y;

  RowOrder reads;
  RowOrder writes;
  Divisor elements;  ///< of an output row of the strip
  Divisor quads;     ///< of a row in shared memory

  int pitch = 0;        ///< between the rows in shared memory
  int inner_pitch = 0;  ///< within one, between steps of its outer axis
  int ring_mask = 0;
  int swizzle = 0;      ///< element e of a blended row lies at `e ^ (e / 32 & swizzle)`
  int x_alignment = 1;  ///< of a blended row's first input pixel
};

struct StripJob {
  Operands at;
  Strips strips;
  Planes planes;
};

/// A group is eight neighbouring elements of an output row. Its dense block of the band starts at
/// `first_byte` of an input row, and is `steps` products deep.
struct alignas(16) BandBlock {
  int first_byte;
  int steps;
  int fragments;  ///< where its [step][piece][lane] begin
};

struct alignas(8) FragmentOfB {
  uint32_t words[2];
};

/// A warp keeps the weights of its group in registers: 72 of them at most.
inline constexpr int kMaxBlockSteps = 12;
inline constexpr int kMaxBlockWarps = 12;
inline constexpr int kBlockStages = 3;

/// A weight is the sum of this many values of the input's type.
constexpr int pieces_of_weight(DType dtype) {
  return dtype == DType::f16 ? 2 : 3;
}

/// Strips whose first pass runs on tensor cores.
struct BlockJob {
  Operands at;
  Strips strips;
  Planes planes;
  Table<BandBlock> blocks;
  Table<FragmentOfB> fragments;
  Table<Span> staged;  ///< the bytes of an input row that each strip reads
  int groups = 1;      ///< of a whole row
  int row_bytes = 0;   ///< of the input
  int stage_pitch = 0;
  int stages_at = 0;  ///< in shared memory, behind the ring
  float unscale = 1;  ///< undoes the weights' scale
};

/// One image of a batch. It covers a part of its canvas, and `fill` the rest.
struct alignas(16) BatchImage {
  Strips strips;
  int blocks = 0;  ///< 0 if other launches resize it
  uint32_t tables = 0;
  Span rows;
  Span columns;
};

/// Their addresses are arguments of the launch, so that they need no copy of their own.
inline constexpr int kMaxBatchImages = 1024;

struct BatchJob {
  Operands at;
  bool as_pillow = false;
  DType to = DType::f32;
  Table<BatchImage> images;
  Table<float> fill;
  int channels = 1;
  int height = 1;
  int width = 1;
  Strides out;
  int64_t image_stride = 0;
  const uint8_t* pixels[kMaxBatchImages] = {};
};

/// Deals the output out to threads that share nothing. From the fastest, a thread's index counts
/// `inner`, `columns`, runs of rows, `outer` and planes.
struct Spread {
  Divisor inner;
  Divisor columns;
  Divisor runs;
  Divisor outer;
  int run = 1;              ///< rows
  int planes_in_slice = 1;  ///< which keeps that index below 2^31
  Planes planes;
};

/// The channels that one thread gathers: 16 bytes, or eight values.
constexpr int gathered_channels(DType dtype) {
  return dtype == DType::f32 ? 4 : 8;
}

/// Each thread sums all the taps of its outputs, straight from the input.
struct GatherJob {
  Operands at;
  Filtering filter;
  Spread spread;
  bool packs_reads = false;
  bool packs_writes = false;
};

/// Several threads share the taps of one output, along x. A team is `lanes` channels by `parts`.
struct LongTapsJob {
  Operands at;
  Filtering filter;
  Divisor lanes;
  Divisor parts;  ///< a power of two
  Divisor channel_groups;
  Divisor outputs;
  int teams_in_block = 1;
  Planes planes;
};

/// Copies units of 1 to 16 bytes. A pixel is `depth` neighbouring units, and strides count units.
struct PickJob {
  Operands at;
  int unit = 1;
  Table<int> x;  ///< each output's input, or -1 for the fill value; without it, its own index
  Table<int> y;
  Divisor depth;
  int row_units = 1;
  int rows = 1;
  Strides in;
  Strides out;
  bool packs = false;
  Spread spread;
  alignas(16) uint32_t fill[4] = {};
};

constexpr int picked_units(int unit) {
  return unit <= 4 ? kQuad : 1;
}

/// Alpha and linear light: into the form in which pixels are mixed, or back.
struct PixelJob {
  Operands at;
  Filtering filter;
  bool encodes = false;
  bool alpha = false;
  bool linear_light = false;
  float white = 1;
  Planes pixels;
};

}  // namespace bandloom::gpu
