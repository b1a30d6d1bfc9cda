#include "cuda/products/sparse.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "cuda/axes.h"
#include "cuda/elementwise.h"
#include "ops/sparse/problem.h"

namespace bandloom::gpu {
namespace {

/// The shelves, cut along their depth into about `wanted` tasks of equal work.
struct SparseSchedule {
  SparseSchedule(const Gpu& gpu, const SparseSegments& segments, int64_t wanted) : tables(gpu) {
    // Fewer would not fill a block's pipeline.
    constexpr int64_t kLeastSteps = 2 * int64_t{kSparseStages};
    double total = 1;
    for (const std::vector<int64_t>& shelf : segments.work)
      total += static_cast<double>(shelf.back());
    std::vector<SparseTask> list;
    std::vector<int> counts;
    for (const std::vector<int64_t>& shelf : segments.work) {
      const int64_t fair =
          std::llround(static_cast<double>(shelf.back()) / total * static_cast<double>(wanted));
      const auto parts = static_cast<int>(
          std::clamp<int64_t>(fair, 1, std::max<int64_t>(segments.steps / kLeastSteps, 1)));
      const auto step_at = [&](int part) {
        return static_cast<int>(std::ranges::lower_bound(shelf, shelf.back() * part / parts) -
                                shelf.begin());
      };
      for (int part = 0; part < parts; ++part)
        list.push_back({static_cast<int>(counts.size()), step_at(part), step_at(part + 1), part});
      counts.push_back(parts);
    }
    task_count = std::ssize(list);
    most_parts = std::ranges::max(counts);
    tasks = tables.add(list);
    parts_of_shelf = tables.add(counts);
  }

  Tables tables;
  Table<SparseTask> tasks;
  Table<int> parts_of_shelf;
  int64_t task_count;
  int most_parts;
};

template <class Form>
const std::byte* use_form(Call& call, const std::shared_ptr<const Form>& form) {
  return call.use({form, &form->tables});
}

Matrix columns_of(const InlineConstView& x) {
  const InlineLayout& layout = x.layout;
  const int64_t size = size_of(layout.dtype);
  return matrix_of(x.data, layout.shape[1], layout.shape[0], layout.byte_strides[1] / size,
                   layout.byte_strides[0] / size);
}

// In cycles of a multiprocessor: expanding 16 by 16 weights takes about 20 whatever their zeros,
// and the vector kernel about one for each non-zero and each 32 columns.
bool suits_sparse_tiles(const SparseMatrix& w, int64_t columns) {
  const double weights = static_cast<double>(w.shape()[0]) * static_cast<double>(w.shape()[1]);
  const auto count = static_cast<double>(columns);
  const double of_tiles = weights / 256 * (columns <= 16 ? 22 : 30 * std::ceil(count / 64));
  return of_tiles <
         static_cast<double>(w.nonzero_count()) * (std::ceil(count / kWarp) + count / 16);
}

void queue_sparse_tiles(Call& call, const SparseWeights& w, const InlineConstView& x,
                        const MatrixOutput& output, const Choices& choices) {
  const Gpu& gpu = call.gpu();
  const auto segments = w.form<SparseSegments>(
      gpu, 0, [&] { return std::make_shared<SparseSegments>(gpu, w.matrix()); });
  TiledSparseProduct product;
  product.dtype = x.layout.dtype;
  product.x = columns_of(x);
  // Wide tiles of a nearly dense matrix do not fit every GPU.
  const auto stage_bytes_with = [&](int columns) {
    return kSparseStages * (stage_bytes(columns, product.x.is_transposed) +
                            kShelfRows / kBandRows * segments->largest);
  };
  product.tile_columns =
      output.columns > 16 && stage_bytes_with(64) <= gpu.facts().shared_bytes ? 64 : 16;
  if (stage_bytes_with(product.tile_columns) > gpu.facts().shared_bytes)
    product.x.is_transposed = product.x.copies_async = false;
  const int64_t column_tiles = ceil_div(output.columns, product.tile_columns);
  const int64_t untuned = int64_t{4} * gpu.facts().multiprocessors / column_tiles;
  const int64_t wanted = choices.size("tasks", untuned, 0, 4 * untuned);
  const auto schedule = w.form<SparseSchedule>(
      gpu, wanted, [&] { return std::make_shared<SparseSchedule>(gpu, *segments, wanted); });

  const std::byte* const weights = use_form(call, segments);
  const std::byte* const tasks = use_form(call, schedule);
  const int parts = schedule->most_parts;
  product.segments = segments->segments.in(weights);
  product.starts = segments->starts.in(weights);
  product.steps = segments->steps;
  product.segment_bytes = segments->largest;
  product.tasks = schedule->tasks.in(tasks);
  product.output = parts > 1 ? output_of_parts(call, output, parts) : output;
  product.column_tiles = Divisor(column_tiles);
  product.part_stride = int64_t{output.rows} * output.columns;
  const Grid grid{.blocks = static_cast<uint32_t>(checked_count(
                      static_cast<double>(schedule->task_count * column_tiles), "tiles")),
                  .threads = kProductThreads,
                  .shared_bytes = static_cast<uint32_t>(
                      std::max(stage_bytes_with(product.tile_columns),
                               bytes_to_finish(kShelfRows, product.tile_columns)))};
  const TwoOfFourJob compressed{product};
  const SparseJob masked{product};
  call.launch(segments->is_two_of_four ? AnyJob(&compressed) : AnyJob(&masked), grid,
              segments->is_two_of_four ? "sparse tensor cores, 2:4"
                                       : "tensor cores, weights expanded in registers",
              ": tiles of ", kShelfRows, " by ", product.tile_columns, ", from ",
              segments->tables.size(), " bytes");
  if (parts > 1)
    queue_finish(call, output, product.output, parts, schedule->parts_of_shelf.in(tasks));
}

void queue_sparse_rows(Call& call, const SparseWeights& w, InlineConstView x,
                       const MatrixOutput& output) {
  // A non-zero then reads one run of x, and not a sector for each column.
  if (output.columns >= 4 && !columns_of(x).is_transposed) {
    const InlineLayout layout = InlineLayout::contiguous(x.layout.dtype, x.layout.shape);
    const InlineView copy{call.scratch(layout.byte_count()), layout};
    queue_pointwise(call, copy, std::array{Link{Step::take, x}});
    x = copy;
  }
  const auto rows = w.form<SparseRows>(
      call.gpu(), 0, [&] { return std::make_shared<SparseRows>(call.gpu(), w.matrix()); });
  const std::byte* const tables = use_form(call, rows);
  const auto lanes =
      static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::min(output.columns, kWarp))));
  const SparseRowsJob job{x.layout.dtype,
                          rows->entries.in(tables),
                          rows->tasks.in(tables),
                          columns_of(x),
                          output,
                          lanes,
                          Divisor(ceil_div(output.columns, lanes))};
  const int blocks =
      checked_count(static_cast<double>(rows->blocks) * job.column_tiles.value(), "blocks");
  call.launch(&job,
              {.blocks = static_cast<uint32_t>(blocks), .shared_bytes = kThreads * sizeof(float)},
              "vector units, the non-zeros alone, from ", rows->tables.size(), " bytes");
}

}  // namespace

void queue_spmm(Call& call, const SparseWeights& w, const InlineConstView& x, const InlineView& y,
                const Finishing& finishing, SpmmStrategy strategy) {
  if (y.layout.element_count() == 0) return;
  const int64_t size = size_of(y.layout.dtype);
  MatrixOutput output{.ending = ending_of(call, finishing, y),
                      .rows = checked_count(static_cast<double>(y.layout.shape[0]), "rows"),
                      .columns = checked_count(static_cast<double>(y.layout.shape[1]), "columns"),
                      .row_stride = {y.layout.byte_strides[0] / size},
                      .column_stride = {y.layout.byte_strides[1] / size},
                      .channels_are_rows = true};
  choose_order(output);
  const SparseMatrix& matrix = w.matrix();
  const Choices choices =
      Choices::of("sparse product on ", std::string_view(call.gpu().facts().name), ": ",
                  output.rows, " rows with ", matrix.nonzero_count(), " by ", x.layout);
  // The tensor cores would narrow an f32 operand.
  const bool may_tile = detail::is_half(x.layout.dtype) && x.layout.dtype == matrix.dtype() &&
                        strategy != SpmmStrategy::indices;
  if (may_tile && (strategy != SpmmStrategy::automatic ||
                   choices.flag("tensor cores", suits_sparse_tiles(matrix, output.columns)))) {
    queue_sparse_tiles(call, w, x, output, choices);
  } else {
    queue_sparse_rows(call, w, x, output);
  }
}

void run_spmm(Call& call, const SparseWeights& w, const InlineConstView& x, const InlineView& y,
              const Finishing& finishing, SpmmStrategy strategy) {
  const detail::SpmmProblem problem(storage_of(w.matrix()), x.layout, y.layout, finishing.values,
                                    strategy);
  detail::check_disjoint(x, y, "x");
  check_aligned(x.layout, x.data, "x");
  const Finishing checked = checked_finishing(call, finishing, x.layout.dtype, y);
  queue_spmm(call, w, call.read(x), call.write(y), checked, strategy);
}

}  // namespace bandloom::gpu
