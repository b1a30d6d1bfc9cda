// Dense products, and the launch that adds up one whose depth was split.
#include "ending.h"
#include "families.h"
#include "main_loop.h"

namespace bandloom::gpu {
namespace {

// Blocks that run together then share rows of A and columns of B in L2.
constexpr int kTileRowsTogether = 8;

struct DenseTile {
  BANDLOOM_DEVICE DenseTile(const DenseProduct& job, int side, int step_depth) {
    const Quotient by_column = job.column_tiles.divide(block_index());
    const Quotient by_row = job.row_tiles.divide(by_column.whole);
    const int first_row = by_row.rest / kTileRowsTogether * kTileRowsTogether;
    const int rows = std::min(+kTileRowsTogether, job.row_tiles.value() - first_row);
    const int number = (by_row.rest - first_row) * job.column_tiles.value() + by_column.rest;
    top = (first_row + number % rows) * side;
    left = number / rows * side;
    inputs = job.of_inputs.offsets_of(by_row.whole);
    const Offsets outputs = job.of_outputs.offsets_of(by_row.whole);
    first = {outputs.in + slice_index() * job.parts.stride, outputs.out};
    first_step = slice_index() * job.parts.steps;
    end_step = std::min(first_step + job.parts.steps, (job.a.depth + step_depth - 1) / step_depth);
  }

  int top;
  int left;
  Offsets inputs;
  TwoOffsets first;
  int first_step;
  int end_step;
};

// Four warps, two by two.
template <class T, int kSide>
BANDLOOM_KERNEL(kProductThreads, kSide == 128 ? 2 : 3)
void multiply_dense(BANDLOOM_JOB MatmulJob job) {
  using Operand = DenseOperand<kSide, kSide / 2 / kMmaRows>;
  const DenseTile tile(job, kSide, kStepDepth);
  const int top = warp_index() / 2 * (kSide / 2);
  const int left = warp_index() % 2 * (kSide / 2);
  Operand a(job.a, element_at<T>(job.a.data, tile.inputs.in), tile.top, top, shared_memory());
  const Operand b(job.b, element_at<T>(job.b.data, tile.inputs.out), tile.left, left,
                  shared_memory() + kDenseStages * kSide * kLineBytes);
  Sums<Operand, Operand> sums = {};
  multiply_steps<T, kDenseStages>(a, b, tile.first_step, tile.end_step, job.a.depth, sums);
  const SumTile<kSide, kSide> result(job.output.order);
  result.put(top, left, sums);
  result.store(job.output.ending, InMatrix{job.output, tile.top, tile.left, tile.first});
}

// One step of an operand in f32, on its way through registers to [depth][row] in shared memory.
class FloatOperand {
 public:
  static constexpr int kPitch = kFloatSide + 4;

  BANDLOOM_DEVICE FloatOperand(const Matrix& matrix, int64_t offset, int first, float* slots)
      : matrix_(matrix),
        data_(element_at<float>(matrix.data, offset)),
        first_(first),
        slots_(slots) {}

  BANDLOOM_DEVICE void fetch(int step) {
    BANDLOOM_UNROLL(4)
    for (int i = 0; i < kEach; ++i) {
      const int row = first_ + cell(i).row;
      const int deep = step * kFloatDepth + cell(i).column;
      values_[i] = row < matrix_.size && deep < matrix_.depth
                       ? load_global(data_ + row * matrix_.stride + deep * matrix_.depth_stride)
                       : 0;
    }
  }

  BANDLOOM_DEVICE void publish() const {
    BANDLOOM_UNROLL(4)
    for (int i = 0; i < kEach; ++i)
      store_shared(slots_ + cell(i).column * kPitch + cell(i).row, values_[i]);
  }

  /// Two runs of four, half a tile apart.
  BANDLOOM_DEVICE void load(int deep, int own, Pack<float, 4> (&to)[2]) const {
    BANDLOOM_UNROLL(2)
    for (int i = 0; i < 2; ++i) {
      to[i] = load_shared(reinterpret_cast<const Pack<float, 4>*>(slots_ + deep * kPitch + own +
                                                                  i * kFloatSide / 2));
    }
  }

 private:
  static constexpr int kEach = kFloatSide * kFloatDepth / kThreads;

  BANDLOOM_DEVICE Cell cell(int turn) const {
    const int item = turn * kThreads + thread_index();
    return matrix_.is_transposed ? Cell{item % kFloatSide, item / kFloatSide}
                                 : Cell{item / kFloatDepth, item % kFloatDepth};
  }

  const Matrix& matrix_;
  const float* data_;
  int first_;
  float* slots_;
  float values_[kEach] = {};
};

// A thread has eight by eight sums.
BANDLOOM_KERNEL(kThreads, 1) void multiply_floats(BANDLOOM_JOB FloatMatmulJob job) {
  const DenseTile tile(job, kFloatSide, kFloatDepth);
  auto* const slots = reinterpret_cast<float*>(shared_memory());
  FloatOperand a(job.a, tile.inputs.in, tile.top, slots);
  FloatOperand b(job.b, tile.inputs.out, tile.left, slots + kFloatDepth * FloatOperand::kPitch);
  const int top = thread_index() / 16 * 4;
  const int left = thread_index() % 16 * 4;
  float sums[8][8] = {};
  a.fetch(tile.first_step);
  b.fetch(tile.first_step);
  for (int step = tile.first_step; step < tile.end_step; ++step) {
    a.publish();
    b.publish();
    sync_block();
    a.fetch(step + 1);
    b.fetch(step + 1);
    BANDLOOM_UNROLL(8)
    for (int deep = 0; deep < kFloatDepth; ++deep) {
      Pack<float, 4> rows[2];
      Pack<float, 4> columns[2];
      a.load(deep, top, rows);
      b.load(deep, left, columns);
      BANDLOOM_UNROLL(64)
      for (int i = 0; i < 64; ++i) {
        sums[i / 8][i % 8] =
            fmaf(rows[i / 32].at[i / 8 % 4], columns[i / 4 % 2].at[i % 4], sums[i / 8][i % 8]);
      }
    }
    sync_block();
  }
  const SumTile<kFloatSide, kFloatSide> result(job.output.order);
  const auto spread = [](int index) { return index % 4 + index / 4 * kFloatSide / 2; };
  BANDLOOM_UNROLL(32)
  for (int i = 0; i < 64; i += 2) {
    result.put(top + spread(i / 8), left + spread(i % 8), sums[i / 8][i % 8],
               sums[i / 8][i % 8 + 1]);
  }
  result.store(job.output.ending, InMatrix{job.output, tile.top, tile.left, tile.first});
}

BANDLOOM_KERNEL(kThreads, 4) void finish_parts(BANDLOOM_JOB FinishJob job) {
  const MatrixOutput& output = job.output;
  const Quotient at = job.inner.divide(block_index() * kThreads + thread_index());
  const Cell cell =
      output.order == StoreOrder::down_columns ? Cell{at.rest, at.whole} : Cell{at.whole, at.rest};
  if (cell.row >= output.rows || cell.column >= output.columns) return;
  const int parts = job.parts_of_shelf == nullptr
                        ? job.parts
                        : load_global(job.parts_of_shelf + cell.row / kShelfRows);
  float sum = 0;
  BANDLOOM_UNROLL(4)
  for (int part = 0; part < parts; ++part) {
    sum += load_global(job.sums + (int64_t{part} * output.rows + cell.row) * output.columns +
                       cell.column);
  }
  finish_one(output.ending, InMatrix{output, 0, 0, {}}(cell.row, cell.column), sum);
}

template <class T>
Kernel<MatmulJob> of_side(int side) {
  return side == 128 ? &multiply_dense<T, 128> : &multiply_dense<T, 64>;
}

}  // namespace

Kernel<MatmulJob> kernel_for(const MatmulJob& job) {
  return job.dtype == DType::f16 ? of_side<Half>(job.side) : of_side<BFloat>(job.side);
}

Kernel<FloatMatmulJob> kernel_for(const FloatMatmulJob& /*job*/) {
  return &multiply_floats;
}

Kernel<FinishJob> kernel_for(const FinishJob& /*job*/) {
  return &finish_parts;
}

}  // namespace bandloom::gpu
