// Products on the Cube, for matmul and for the dense blocks of a band. On A2 and A3 the Cube and
// its two Vector cores share only global memory, so sums reach those through a ring of slots there.
#pragma once

#include "vector_unit.h"

namespace bandloom::ascend {

/// The counters that a Cube core and its Vector cores signal with.
constexpr int kSlotFilled = 0;
constexpr int kSlotEmptied = 1;

/// The tiles of one block are neighbours, so that its weights and its bias stay on the chip.
struct ProductTile {
  BANDLOOM_CORE static int64_t count(const ProductJob& job) {
    return pieces_of(job.outputs, job.block_size) * job.batch * pieces_of(job.lines, kTile);
  }

  BANDLOOM_CORE ProductTile(const ProductJob& job, Core core, int64_t number) {
    const int64_t across = pieces_of(job.lines, kTile);
    block = number / across / job.batch;
    image = number / across % job.batch;
    line = number % across * kTile;
    const int64_t output = block * job.block_size;
    const int outputs = at_most(job.block_size, job.outputs - output);
    const int lines = at_most(kTile, job.lines - line);
    rows = job.is_on_left ? outputs : lines;
    columns = job.is_on_left ? lines : outputs;
    out_stride = job.is_on_left ? job.lines : job.outputs;
    const int64_t first = job.is_on_left ? output * out_stride + line : line * out_stride + output;
    out = job.at.out + (image * job.outputs * job.lines + first) * bytes_of(job.ending.type);
    const int64_t turn = (number - core.first_of(count(job))) % kSlots;
    const int64_t place =
        job.part == ProductJob::Part::fused ? turn * core.count + core.index : number;
    slot = job.at.slots + place * kTile * kTile * 4;
  }

  int64_t block, image, line, out_stride;
  int rows, columns;
  Address out, slot;
};

template <class T>
class Cube {
 public:
  BANDLOOM_CORE explicit Cube(const ProductJob& job)
      : job_(job), loads_(job.buffers), operands_(job.buffers), results_(job.buffers) {}

  BANDLOOM_CORE void run(Core core) {
    const int64_t first = core.first_of(ProductTile::count(job_));
    const int64_t end = core.end_of(ProductTile::count(job_));
    const bool signals = job_.part == ProductJob::Part::fused;
    for (int64_t number = first; number < end; ++number) {
      const ProductTile tile(job_, core, number);
      Sums sums(tile.rows, tile.columns);
      place(sums, results_.begin() * kTile * kTile * 4);
      add_up(sums, tile);
      results_.filled();
      if (signals && number >= first + kSlots) await_partners(kSlotEmptied);
      auto to = job_.part == ProductJob::Part::direct
                    ? matrix_at<float>(tile.out, tile.rows, tile.columns, tile.out_stride)
                    : matrix_at<float>(tile.slot, tile.rows, tile.columns, kTile);
      TSTORE(to, sums);
      results_.emptied();
      if (signals) tell_partners<PIPE_FIX>(kSlotFilled);
    }
    for (int i = 0; signals && i < at_most(kSlots, end - first); ++i) await_partners(kSlotEmptied);
    loads_.close();
    operands_.close();
    results_.close();
  }

 private:
  static constexpr int kOperandBytes = 32 << 10;
  static constexpr int kDepth = kOperandBytes / kTile / sizeof(T);
  /// The operands of each side that L1 keeps.
  static constexpr int kKept = 8;

  template <int kRows, int kColumns>
  using Loaded = pto::Tile<pto::TileType::Mat, T, kRows, kColumns, pto::BLayout::ColMajor, DYNAMIC,
                           DYNAMIC, pto::SLayout::RowMajor, 512>;
  using Sums = pto::TileAccCompact<float, kTile, kTile, DYNAMIC, DYNAMIC>;

  struct Operand {
    Address at = 0;
    int rows = 0;
    int columns = 0;
    int stride = 0;
    int64_t last_use = 0;
  };

  template <class Element>
  BANDLOOM_CORE static auto matrix_at(Address at, int rows, int columns, int64_t stride) {
    using Sizes = pto::Shape<1, 1, 1, DYNAMIC, DYNAMIC>;
    using Strides = pto::Stride<1, 1, 1, DYNAMIC, 1>;
    return pto::GlobalTensor<Element, Sizes, Strides>(global<Element>(at), Sizes(rows, columns),
                                                      Strides(static_cast<int>(stride)));
  }

  // It replaces the operand that was used longest ago, whose step `loads_` has waited for.
  template <class Tile>
  BANDLOOM_CORE void fetch(Tile& tile, int side, Operand wanted) {
    Operand* const kept = kept_[side];
    int chosen = 0;
    bool is_there = false;
    for (int i = 0; i < kKept && !is_there; ++i) {
      is_there = kept[i].at == wanted.at && kept[i].rows == wanted.rows &&
                 kept[i].columns == wanted.columns;
      if (is_there || kept[i].last_use < kept[chosen].last_use) chosen = i;
    }
    wanted.last_use = ++uses_;
    kept[chosen] = wanted;
    place(tile, (side * kKept + chosen) * kOperandBytes);
    if (is_there) return;
    auto from = matrix_at<T>(wanted.at, wanted.rows, wanted.columns, wanted.stride);
    TLOAD(tile, from);
  }

  BANDLOOM_CORE void step(Sums& sums, const Operand& a, const Operand& b, bool is_first) {
    Loaded<kTile, kDepth> loaded_a(a.rows, a.columns);
    Loaded<kDepth, kTile> loaded_b(b.rows, b.columns);
    loads_.begin();
    fetch(loaded_a, 0, a);
    fetch(loaded_b, 1, b);
    loads_.filled();

    pto::TileLeftCompact<T, kTile, kDepth, DYNAMIC, DYNAMIC> left(a.rows, a.columns);
    pto::TileRightCompact<T, kDepth, kTile, DYNAMIC, DYNAMIC> right(b.rows, b.columns);
    // PTO leaves these undefined, and reads them for f32.
    left.SetKAligned(false);
    right.SetKAligned(false);
    const int buffer = operands_.begin();
    place(left, buffer * kOperandBytes);
    place(right, buffer * kOperandBytes);
    TEXTRACT(left, loaded_a, 0, 0);
    TEXTRACT(right, loaded_b, 0, 0);
    loads_.emptied();
    operands_.filled();

    if (is_first) {
      TMATMUL(sums, left, right);
    } else {
      TMATMUL_ACC(sums, sums, left, right);
    }
    operands_.emptied();
    drain<PIPE_M>();
  }

  BANDLOOM_CORE void add_up(Sums& sums, const ProductTile& tile) {
    const auto* const block = global<const DenseBlock>(job_.at.tables + job_.blocks) + tile.block;
    const int count = block->count;
    for (int done = 0; done < count; done += kDepth) {
      const int depth = at_most(kDepth, count - done);
      const int64_t k = block->first + done;
      const int64_t in =
          tile.image * job_.in_batch_stride +
          (job_.is_on_left ? k * job_.in_stride + tile.line : tile.line * job_.in_stride + k);
      for (int piece = 0; piece < job_.pieces; ++piece) {
        const int64_t weight = tile.image * job_.weight_batch_stride + block->weights +
                               piece * job_.piece_stride +
                               int64_t{done} * (job_.is_on_left ? 1 : job_.weight_stride);
        const Address data = job_.at.in + in * sizeof(T);
        const Address weights = job_.at.weights + weight * sizeof(T);
        const bool is_left = job_.is_on_left;
        step(sums,
             {is_left ? weights : data, tile.rows, depth,
              is_left ? job_.weight_stride : job_.in_stride},
             {is_left ? data : weights, depth, tile.columns,
              is_left ? job_.in_stride : job_.weight_stride},
             done == 0 && piece == 0);
      }
    }
  }

  const ProductJob& job_;
  Turns<PIPE_MTE2, PIPE_MTE1> loads_;
  Turns<PIPE_MTE1, PIPE_M> operands_;
  Turns<PIPE_M, PIPE_FIX> results_;
  Operand kept_[2][kKept];
  int64_t uses_ = 0;
};

BANDLOOM_CORE void run_on_cube(const ProductJob& job, Core core) {
  if (job.part == ProductJob::Part::ending) return;
  if (job.type == Type::f16) Cube<half>(job).run(core);
  if (job.type == Type::bf16) Cube<bfloat16_t>(job).run(core);
  if (job.type == Type::f32) Cube<float>(job).run(core);
}

/// The two Vector cores of a Cube core take turns at the rows of each of its tiles.
BANDLOOM_CORE void run(const ProductJob& job, Core vector_core) {
  const bool signals = job.part == ProductJob::Part::fused;
  if (!signals && job.part != ProductJob::Part::ending) return;
  constexpr int kRows = kBlock / kTile;
  const Core core{vector_core.index / kVectorCores, vector_core.count / kVectorCores};
  const int64_t tiles = ProductTile::count(job);
  Inlet inlet;
  Outlet outlet;
  int64_t biased = -1;
  for (int64_t number = core.first_of(tiles); number < core.end_of(tiles); ++number) {
    const ProductTile tile(job, core, number);
    if (job.ending.bias != 0 && biased != tile.block) {
      biased = tile.block;
      load_table(kTablesAt, job.at.tables + job.ending.bias + biased * kBlockBytes, kBlock);
    }
    if (signals) await_partners(kSlotFilled);
    for (int row = vector_core.index % kVectorCores * kRows; row < tile.rows;
         row += kVectorCores * kRows) {
      const int rows = at_most(kRows, tile.rows - row);
      inlet.load_floats(kSumsAt, tile.slot + int64_t{4} * row * kTile,
                        rows_of(rows, tile.columns, kTile, kTile), Type::f32, job.scale);
      if (job.ending.bias != 0) add(kSumsAt, kTablesAt, rows * kTile);
      outlet.store_sums(tile.out + row * tile.out_stride * bytes_of(job.ending.type),
                        rows_of(rows, tile.columns, tile.out_stride, kTile), job.ending);
    }
    if (signals) tell_partners<PIPE_MTE2>(kSlotEmptied);
  }
  inlet.close();
  outlet.close();
}

}  // namespace bandloom::ascend
