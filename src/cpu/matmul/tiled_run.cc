// The loops of a `TiledProduct` around its kernels.
#include <algorithm>
#include <cstring>

#include "core/arithmetic.h"
#include "core/interruption.h"
#include "cpu/matmul/program.h"

namespace bandloom::detail {

/// A block of k and of columns. Rows and columns count from the task's first.
struct TiledProduct::Block {
  int64_t k = 0;
  int64_t depth = 0;
  int64_t steps = 0;
  bool is_last = false;
  ConstMatrix a;

  Range columns;
  const std::byte* b = nullptr;
  int64_t b_stride = 0;
  int64_t panel_stride = 0;
  /// A last panel that is narrower than a tile.
  const std::byte* ragged = nullptr;
  int64_t ragged_stride = 0;
  const std::byte* next_b = nullptr;  ///< worth prefetching, or null

  Finish finish;
};

ConstMatrix TiledProduct::prepare_a(const MatmulTask& task, int64_t k, int64_t depth) const {
  const ConstMatrix source = task.a.from(task.rows.begin, k);
  if (!packs_a_) return source;
  const DotFormat format = format_of(dot_);
  const Matrix packed{task.workspace + offsets_.a, a_stride_, size_of(format.a)};
  for (int64_t row = 0; depth % format.depth != 0 && row < task.rows.size(); ++row) {
    std::memset(packed.from(row, depth - depth % format.depth).data, 0, 4);
  }
  pack_a_(source, packed, task.rows.size(), depth);
  return packed;
}

void TiledProduct::prepare_b(const MatmulTask& task, Block& block) const {
  const int64_t width = kernels_->width();
  const int64_t first = task.columns.begin + block.columns.begin;
  const int64_t columns = block.columns.size();
  const int64_t whole = columns / width;
  const bool ends_row = block.columns.end == task.columns.size();
  std::byte* const buffer = task.workspace + offsets_.b;
  block.b = buffer;
  block.b_stride = block.ragged_stride = pack_b_.step_bytes();
  block.panel_stride = block.steps * block.b_stride;
  block.next_b = nullptr;

  if (source_ == Source::in_place) {
    block.b = task.b.from(block.k, first).data;
    block.b_stride = task.b.row_stride;
    block.panel_stride = width * task.b.column_stride;
    block.ragged = buffer;
    pack_b_.pack(task.b.from(block.k, first + whole * width), block.depth, columns % width, buffer,
                 0);
    if (skinny_) {
      block.next_b = ends_row ? task.b.from(block.k + block.depth, task.columns.begin).data
                              : task.b.from(block.k, first + columns).data;
    }
    return;
  }
  if (source_ == Source::packed_in_blocks) {
    pack_b_.pack(task.b.from(block.k, first), block.depth, columns, buffer, block.panel_stride);
  } else {
    const DotFormat stored = format_of(task.panels->dot);
    const int64_t all_columns = round_up(task.panels->columns, width);
    const auto panel_at = [&](int64_t k, int64_t column) {
      const int64_t steps = std::min(kBlockSteps, ceil_div(k_ - k, stored.depth));
      return task.panels->data.data() +
             (k / stored.depth * all_columns + steps * column) * stored.unit_bytes();
    };
    if (source_ == Source::panels) {
      block.b = panel_at(block.k, first);
      block.next_b = ends_row ? panel_at(block.k + block.depth, task.columns.begin)
                              : panel_at(block.k, first + columns);
    } else {
      widen_b_({panel_at(block.k, first), 0, 2}, {buffer, 0, 4}, 1,
               block.steps * round_up(columns, width));
    }
  }
  block.ragged = block.b + whole * block.panel_stride;
}

// Σ (a − zero point) along each row, as a product with a vector of ones.
void TiledProduct::sum_rows(const MatmulTask& task, const Block& block) const {
  std::byte* const ones = task.workspace + offsets_.constants;
  std::memset(ones, 1, 4 * kMaxLanes);
  std::array<int32_t, kMaxLanes> zero_points{};
  zero_points.fill(static_cast<int32_t>(left_.zero_point * block.depth));
  const Finish centre{.excess = zero_points.data()};
  const int64_t stride = 4 * kernels_->lanes;
  for (int64_t row = 0; row < task.rows.size(); row += tile_rows_) {
    std::byte* const sums = task.workspace + offsets_.row_sums + row * stride;
    kernels_->of(std::min(tile_rows_, task.rows.size() - row), 1)({
        .a = &block.a.data,
        .a_offset = row * block.a.row_stride,
        .a_stride = block.a.row_stride,
        .steps = block.steps,
        .b = ones,
        .ahead = ones,
        .partial = block.k == 0 ? nullptr : sums,
        .partial_stride = stride,
        .finish = &centre,
        .out = sums,
        .out_stride = stride,
        .next = {},
    });
  }
}

// What A's zero point adds to each column, as the product of a row that holds only it.
void TiledProduct::sum_columns(const MatmulTask& task, const Block& block) const {
  std::byte* const row = task.workspace + offsets_.constants + 4 * kMaxLanes;
  std::memset(row, left_.zero_point, 4 * block.steps);
  const std::byte* const a = row;
  const int64_t width = kernels_->width();
  for (int64_t column = 0; column < block.columns.size(); column += width) {
    std::byte* const sums = task.workspace + offsets_.excess + 4 * (block.columns.begin + column);
    const std::byte* const panel = block.b + column / width * block.panel_stride;
    kernels_->of(1, width)({
        .a = &a,
        .steps = block.steps,
        .b = panel,
        .b_stride = block.b_stride,
        .ahead = panel,
        .partial = block.k == 0 ? nullptr : sums,
        .out = sums,
        .next = {},
    });
  }
}

// Spreads the prefetches for the next block of B over all passes through this one; or else, for
// the next rows of A over this pass.
void TiledProduct::look_ahead(const MatmulTask& task, const Block& block, int64_t row,
                              TileJob& job) const {
  constexpr int64_t kMostPasses = 64;
  const int64_t passes = ceil_div(task.rows.size(), tile_rows_);
  const int64_t pass = row / tile_rows_;
  job.ahead = block.b;
  if (block.next_b != nullptr && source_ == Source::in_place) {
    job.ahead_stride = block.b_stride;
    job.next.ahead = block.panel_stride / passes;
    job.ahead = block.next_b + pass * job.tiles * job.next.ahead;
  } else if (block.next_b != nullptr && passes <= kMostPasses) {
    job.ahead_stride = ceil_div(block.b_stride, passes);
    job.next.ahead = block.steps * job.ahead_stride;
    job.ahead = block.next_b + pass * job.tiles * job.next.ahead;
  } else if (block.a.row_stride > 0 && block.a.row_stride <= a_stride_ && block.steps > 0) {
    job.ahead_stride = ceil_div(tile_rows_ * block.a.row_stride, job.tiles * block.steps);
    job.next.ahead = block.steps * job.ahead_stride;
    job.ahead = block.a.from(row + tile_rows_, 0).data;
  }
}

void TiledProduct::multiply(const MatmulTask& task, const Block& block, int64_t row) const {
  const int64_t width = kernels_->width();
  const int64_t rows = std::min(tile_rows_, task.rows.size() - row);
  const int64_t columns = block.columns.size();
  const int64_t whole = columns / width * width;
  // Tiles lie in the order in which they are visited.
  std::byte* const partial =
      task.workspace + offsets_.partial +
      4 * (block.columns.begin * task.rows.size() + row * round_up(columns, width));
  const Destination to =
      task.to.from(task.rows.begin + row, task.columns.begin + block.columns.begin);
  const Matrix staging{task.workspace + offsets_.staging, 4 * block_columns_, 4};
  const bool direct = stores_directly(task);

  TileJob job{.a = &block.a.data,
              .a_offset = row * block.a.row_stride,
              .a_stride = block.a.row_stride,
              .steps = block.steps,
              .b = block.b,
              .b_stride = block.b_stride,
              .panel_stride = block.panel_stride,
              .tiles = ceil_div(columns, width),
              .next = {}};
  look_ahead(task, block, row, job);
  int64_t first = 0;
  const auto run = [&](TileKernel kernel, int64_t tiles, int64_t panels) {
    std::byte* const sums = partial + 4 * rows * first;
    job.tiles = tiles;
    job.partial = block.k == 0 ? nullptr : sums;
    job.out = sums;
    job.next.b = panels * block.panel_stride;
    job.next.column = panels * width;
    job.out_stride = job.partial_stride = 4 * job.next.column;
    job.next.out = job.next.partial = rows * job.partial_stride;
    if (block.is_last) {
      const Matrix result = (direct ? to.out : staging).from(0, first);
      job.finish = &block.finish;
      job.column = block.columns.begin + first;
      if (block.finish.zero_point != nullptr) {
        job.row_sums = reinterpret_cast<const int32_t*>(task.workspace + offsets_.row_sums) +
                       row * kernels_->lanes;
      }
      job.out = result.data;
      job.out_stride = result.row_stride;
      job.narrows = result.column_stride != 4;
      job.next.out = result.column_stride * job.next.column;
    }
    kernel(job);
    first += tiles * job.next.column;
    job.b += tiles * job.next.b;
    job.ahead += tiles * job.next.ahead;
  };
  if (rows <= std::ssize(kPanelsOfShortTile)) {
    const int64_t panels = kPanelsOfShortTile[rows - 1];
    run(kernels_->across_panels[rows - 1], whole / (panels * width), panels);
  }
  if (first < whole) run(kernels_->of(rows, width), (whole - first) / width, 1);
  if (whole < columns) {
    job.b = block.ragged;
    job.b_stride = block.ragged_stride;
    if (block.is_last && direct) job.last_lanes = columns % kernels_->lanes;
    run(kernels_->of(rows, columns - whole), 1, 1);
  }
  if (!block.is_last || direct) return;
  task.epilogue->curve(staging, rows, columns);
  task.epilogue->store(staging, to, rows, columns);
}

void TiledProduct::multiply_narrow(const MatmulTask& task, const Block& block, Range rows) const {
  const int64_t width = kernels_->width();
  const int64_t columns = block.columns.size();
  const int64_t sums_stride = 4 * round_up(columns, kernels_->lanes);
  const Matrix partial{
      task.workspace + offsets_.partial + 4 * block.columns.begin * task.rows.size(), sums_stride,
      4};
  const Matrix staging{task.workspace + offsets_.staging, sums_stride, 4};
  const Destination to =
      task.to.from(task.rows.begin + rows.begin, task.columns.begin + block.columns.begin);
  const bool direct = block.is_last && stores_directly(task);
  const Matrix result = direct ? to.out : block.is_last ? staging : partial.from(rows.begin, 0);
  const int64_t a_stride = block.a.row_stride;
  const bool foresees_a = a_stride > 0 && a_stride <= a_stride_ && block.steps > 0;
  for (int64_t first = 0; first < columns; first += width) {
    const int64_t count = std::min(width, columns - first);
    TileJob job{.a = &block.a.data,
                .a_offset = rows.begin * a_stride,
                .a_stride = a_stride,
                .steps = block.steps,
                .b = count < width ? block.ragged : block.b + first / width * block.panel_stride,
                .b_stride = count < width ? block.ragged_stride : block.b_stride,
                .ahead = foresees_a ? block.a.from(rows.begin + 2 * tile_rows_, 0).data : block.b,
                .ahead_stride = foresees_a ? tile_rows_ * a_stride / block.steps : 0,
                .partial = block.k == 0 ? nullptr : partial.from(rows.begin, first).data,
                .partial_stride = sums_stride,
                .finish = block.is_last ? &block.finish : nullptr,
                .column = block.columns.begin + first,
                .out = result.from(0, first).data,
                .last_lanes = direct ? count % kernels_->lanes : 0,
                .out_stride = result.row_stride,
                .narrows = result.column_stride != 4,
                .next = {}};
    multiply_down(*kernels_, job, rows.size(), count);
  }
  if (!block.is_last || direct) return;
  task.epilogue->curve(staging, rows.size(), columns);
  task.epilogue->store(staging, to, rows.size(), columns);
}

bool TiledProduct::stores_directly(const MatmulTask& task) const {
  return task.epilogue->ends_in_registers(kernels_->narrow_type) &&
         task.to.add_residual == nullptr &&
         task.to.out.column_stride == size_of(task.epilogue->out());
}

void TiledProduct::run(const MatmulTask& task) const {
  const int64_t per_step = format_of(dot_).depth;
  Block block;
  block.finish = task.epilogue->finish().from(task.columns.begin);
  if (left_.zero_point != 0) {
    block.finish.excess = reinterpret_cast<const int32_t*>(task.workspace + offsets_.excess);
  }
  for (; !block.is_last; block.k += block.depth) {
    block.depth = std::min(block_steps_ * per_step, k_ - block.k);
    block.steps = ceil_div(block.depth, per_step);
    block.is_last = block.k + block.depth == k_;
    check_interruption();
    block.a = prepare_a(task, block.k, block.depth);
    if (block.finish.zero_point != nullptr) sum_rows(task, block);
    for (int64_t column = 0; column < task.columns.size(); column += block_columns_) {
      block.columns = {column, std::min(column + block_columns_, task.columns.size())};
      prepare_b(task, block);
      if (left_.zero_point != 0) sum_columns(task, block);
      const int64_t rows = task.rows.size();
      for (int64_t row = 0; row < rows; row += std::max(tile_rows_, narrow_rows_)) {
        narrow_rows_ > 0 ? multiply_narrow(task, block, {row, std::min(row + narrow_rows_, rows)})
                         : multiply(task, block, row);
      }
    }
  }
}

}  // namespace bandloom::detail
