// Sizes strips and batches to the caches, lays out the workspace, and counts workers and tasks.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/arithmetic.h"
#include "core/workspace.h"
#include "cpu/parallel.h"
#include "cpu/resize/program.h"

namespace bandloom::detail {
namespace {

constexpr int64_t kMaxBatch = 128;
// Narrower rows than this spend their time in their ends.
constexpr int64_t kShortestRowBytes = 256;
// Workers with narrower strips would fight over the lines at their ends.
constexpr int64_t kShortestSharedBytes = 512;
// Of the input, while they are accumulated or fetched.
constexpr int64_t kRowsInFlight = 16;
// Neighbouring batches of an accumulation both read the rows that they share, so they are large.
constexpr int64_t kAccumulatedBytes = 1 << 20;
// What one core moves to and from its outer caches.
constexpr double kBytesPerCycle = 16;

int64_t rows_of_step(const ResizeProgram& program, int step) {
  if (step + 1 == program.ring_steps && !program.accumulates) {
    // A gradient may have no taps at all, but a ring needs a row.
    return std::clamp<int64_t>(program.batch_span + program.ring_batch - 1, 1,
                               program.y.band->position_count());
  }
  const int64_t batch = step < program.ring_steps ? program.ring_batch : program.output_batch;
  return batch * (program.steps[step].per_plane_tap ? program.max_plane_taps : 1);
}

int64_t row_bytes(const ResizeProgram& program, const Step& step, int64_t in_width,
                  int64_t out_width) {
  return (step.writes_output_columns ? out_width : in_width) * program.channel.in_size *
         size_of(step.to);
}

// Either end may lie inside a block.
int64_t spare_row_bytes(const ResizeProgram& program, int64_t in_width, int64_t out_width) {
  Step blend = program.steps[program.ring_steps];
  blend.to = program.sum;
  return round_up_to_odd_lines(row_bytes(program, blend, in_width, out_width) +
                               2 * kBlockVectors * kCacheLine);
}

int64_t output_batch_bytes(const ResizeProgram& program, int64_t out_width) {
  return program.output_batch * out_width * program.channel.in_size * size_of(program.output.dtype);
}

// The bytes that a strip keeps touching: its rows, the input rows that it reads more than once, and
// its part of the table.
int64_t working_set(const ResizeProgram& program, int64_t in_width, int64_t out_width) {
  int64_t bytes =
      static_cast<int64_t>(program.x.packed.table_size()) / program.x.out_size * out_width;
  bytes += program.spare_rows * spare_row_bytes(program, in_width, out_width);
  // The last two steps write to the output, as a rule.
  for (int step = 0; step + 2 < std::ssize(program.steps); ++step) {
    bytes +=
        rows_of_step(program, step) * row_bytes(program, program.steps[step], in_width, out_width);
  }
  if (program.blends_rows && program.ring_steps == 0) {
    const int64_t taps = program.y.band->max_taps;
    bytes += (program.accumulates ? std::min(taps, kRowsInFlight) : taps) * in_width *
             program.channel.in_size * size_of(program.input.dtype);
  }
  return bytes;
}

void set_batches(ResizeProgram& program, int64_t blocks) {
  const Axis& y = program.y;
  const int64_t rows = blocks * program.column_block;
  program.output_batch = rows;
  if (program.accumulates) {
    program.ring_batch = std::min(program.ring_steps > 0 ? program.piece_rows : kTapsPerPart,
                                  y.band->position_count());
  } else if (program.ring_steps > 0) {
    const auto positions = static_cast<double>(y.band->position_count());
    const double outputs_per_position = static_cast<double>(y.out_size) / positions;
    program.ring_batch = std::min(rows, y.band->position_count());
    if (program.columns_first) {
      program.output_batch = static_cast<int64_t>(
          std::clamp<double>(static_cast<double>(rows) * outputs_per_position, 1, kMaxBatch));
    }
  }
  program.output_batch = std::min(program.output_batch, y.out_size);
  // Without a ring, the blend prefetches for the output after its batch.
  const int64_t foreseen = program.output_batch + (program.ring_steps == 0 ? 1 : 0);
  program.batch_span = program.accumulates   ? program.ring_batch
                       : program.blends_rows ? y.max_span(foreseen)
                                             : 0;
}

// Strips of whole cache lines keep groups of lanes whole and streamed lines unshared.
int64_t aligned_width(const ResizeProgram& program, int64_t strips) {
  const int64_t unit = kCacheLine / std::gcd(kCacheLine, program.channel.in_size);
  const int64_t width = ceil_div(program.x.out_size, strips);
  return width < unit ? width : std::min(round_up(width, unit), program.x.out_size);
}

void choose_strips(ResizeProgram& program, int64_t least_strips) {
  const Axis& x = program.x;
  const int64_t budget = cpu_info().l2_bytes * 3 / 4;
  const int64_t pixel_bytes = program.channel.in_size * size_of(program.sum);
  const int64_t overlap = x.max_span(1) - 1;
  for (int64_t strips = least_strips;;) {
    const int64_t width = aligned_width(program, strips);
    const int64_t span = x.max_span(width);
    // Rows on their way to a scatter are rarely used, so they may be larger, but not without bound.
    const int64_t bytes =
        std::max(working_set(program, span, width), output_batch_bytes(program, width) / 4);
    program.strip_width = width;
    // Neighbours both read the overlap, which is worth a slower cache but not unbounded memory.
    const bool repeats_much = span < 8 * overlap && bytes <= 8 * budget;
    if (bytes <= budget || width == 1 || repeats_much ||
        std::max(span, width) * pixel_bytes <= kShortestRowBytes) {
      return;
    }
    strips = std::max(strips + 1, strips * std::min(bytes, 2 * budget) / budget);
  }
}

// Several outputs' worth, so that little is moved from one piece to the next; and half of the
// first-level cache if that is more.
int64_t transposed_pixels(const ResizeProgram& program) {
  const int64_t taps = std::max<int64_t>(program.x.max_span(1), 1);
  const int64_t bytes = program.transposed_pixel_bytes;
  const int64_t wanted = std::max(std::min(3 * taps, cpu_info().l2_bytes / 4 / bytes),
                                  cpu_info().l1_bytes / 2 / bytes);
  return std::max(taps, wanted);
}

}  // namespace

WorkspaceLayout lay_out_workspace(const ResizeProgram& program, int64_t in_width,
                                  int64_t out_width) {
  WorkspaceLayout layout;
  Carver carver;
  const int64_t batch = program.ring_steps > 0 ? program.ring_batch : program.output_batch;
  layout.input_pointers =
      carver.take(std::max(program.batch_span, batch * program.max_plane_taps), sizeof(void*));
  layout.output_pointers = carver.take(program.output_batch, sizeof(void*));
  layout.plane_offsets = carver.take(program.max_plane_taps, sizeof(int64_t));
  layout.plane_weights = carver.take(program.max_plane_taps, sizeof(double));
  layout.plane_taps = carver.take(batch, sizeof(Taps));
  if (program.transposed_pixels > 0) {
    // Either half may overrun by a 128-bit block of pixels.
    const int64_t pixels =
        program.transposed_pixels + std::min(program.transposed_pixels, out_width);
    layout.transposed = carver.take(pixels * program.channel.in_size + 2 * int64_t{16},
                                    program.transposed_pixel_bytes / program.channel.in_size);
  }
  layout.spare.stride = spare_row_bytes(program, in_width, out_width);
  layout.spare.first = carver.take(program.spare_rows, layout.spare.stride);
  const int64_t writers = std::ssize(program.steps) - (program.ends_with_copy ? 2 : 1);
  for (int step = 0; step < writers; ++step) {
    WorkspaceLayout::Rows& rows = layout.results[step];
    rows.count = rows_of_step(program, step);
    // The ring's pointers repeat, so that any run of its rows is a run of pointers.
    rows.pointers =
        carver.take(rows.count * (step + 1 == program.ring_steps ? 2 : 1), sizeof(void*));
    const int64_t bytes = row_bytes(program, program.steps[step], in_width, out_width);
    rows.stride = round_up_to_odd_lines(kRowSlackBefore + bytes + kRowSlackAfter);
    rows.first = carver.take(rows.count, rows.stride) + kRowSlackBefore;
  }
  layout.size = carver.size();
  return layout;
}

void choose_tiles(ResizeProgram& program, int max_workers, const Choices& schedule) {
  const double bytes = static_cast<double>(program.output.byte_count());
  program.cycles += bytes / kBytesPerCycle;
  const int workers = workers_for(schedule, program.cycles, max_workers);
  const int64_t tasks = tasks_for(program.cycles, workers);
  int64_t planes = 1;
  for (const Axis& axis : program.planes) planes *= axis.out_size;

  set_batches(program, 1);
  // Rows that fill the ring are filtered again by each task that starts in a plane's middle.
  const int64_t repeated =
      program.ring_steps > 0 && !program.accumulates ? program.y.band->max_taps - 1 : 0;
  const int64_t positions = program.y.positions({0, program.y.out_size}).size();
  const int64_t pieces = std::clamp<int64_t>(positions / std::max<int64_t>(16 * repeated, 1), 1,
                                             ceil_div(program.y.out_size, program.output_batch));
  // Too few rows to go round are cut into columns instead, as many for each worker.
  const int64_t widest_row = std::max(program.x.in_size, program.x.out_size) *
                             program.channel.in_size * size_of(program.sum);
  const bool rows_suffice =
      planes * pieces >= 4 * int64_t{workers} || planes * pieces % workers == 0;
  const int64_t most_strips =
      std::clamp<int64_t>(widest_row / kShortestSharedBytes, 1, program.x.out_size);
  choose_strips(program, rows_suffice ? 1 : std::min<int64_t>(workers, most_strips));
  const int64_t untuned = ceil_div(program.x.out_size, program.strip_width);
  const int64_t tuned = schedule.size("strips", untuned, ceil_div(untuned, 4), program.x.out_size);
  if (tuned != untuned) program.strip_width = aligned_width(program, tuned);
  const int64_t span = program.x.max_span(program.strip_width);
  const int64_t strips = ceil_div(program.x.out_size, program.strip_width);

  // Short rows are taken many at a time, to spread the cost of a call. But streamed stores drain
  // during the other steps only if those are short.
  const int64_t batch_bytes = program.accumulates ? kAccumulatedBytes
                              : program.streams   ? cpu_info().l1_bytes
                                                  : cpu_info().l2_bytes / 4;
  const int64_t in_flight = working_set(program, span, program.strip_width) +
                            output_batch_bytes(program, program.strip_width);
  const int64_t batches = planes * strips * ceil_div(program.y.out_size, program.output_batch);
  const int64_t most_blocks = std::max<int64_t>(kMaxBatch / program.column_block, 1);
  const int64_t blocks = std::clamp<int64_t>(
      std::min(batch_bytes / in_flight, workers == 1 ? kMaxBatch : batches / (3 * tasks)), 1,
      most_blocks);
  set_batches(program,
              schedule.size("blocks of rows", blocks, 1, std::min(4 * blocks, most_blocks)));
  if (program.transposed_pixel_bytes > 0) program.transposed_pixels = transposed_pixels(program);
  program.workspace = lay_out_workspace(program, span, program.strip_width);

  const int64_t most_tasks = planes * strips * pieces;
  program.workers = static_cast<int>(std::min<int64_t>(workers, most_tasks));
  program.tasks = std::min(tasks, most_tasks / program.workers * program.workers);
}

}  // namespace bandloom::detail
