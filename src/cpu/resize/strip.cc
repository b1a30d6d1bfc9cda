#include "cpu/resize/strip.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/checks.h"

namespace bandloom::detail {
namespace {

const std::byte* address_of(const RowAddresses& rows, int64_t row) {
  if (rows.table != nullptr) return static_cast<const std::byte*>(rows.table[row - rows.first]);
  return rows.base + (row - rows.first) * rows.stride;
}

}  // namespace

void check_input_strides(const ResizeProgram& program, PixelStrides strides, int64_t pixels) {
  if (!program.gathers &&
      !is_gapless(strides, pixels, program.channel.in_size, program.input.dtype)) {
    fail("the plan was made for an input with gapless rows, but this one's pixels are ",
         strides.pixel, " bytes apart and its channels ", strides.channel);
  }
}

StripRunner::StripRunner(const ResizeProgram& program, const WorkspaceLayout& layout,
                         std::byte* workspace)
    : program_(program),
      layout_(layout),
      workspace_(workspace),
      job_(program.job),
      plane_{1, at<int64_t>(layout.plane_offsets), at<double>(layout.plane_weights)},
      plane_view_{.taps = at<Taps>(layout.plane_taps), .weights = plane_.weights} {
  plane_.offsets[0] = 0;
  job_.transposed.data = workspace + layout.transposed;
  job_.transposed.pixels = program.transposed_pixels;
  job_.spare = {workspace + layout.spare.first, program.spare_rows, layout.spare.stride};
  for (int step = 0; step < std::ssize(program.steps); ++step) {
    const WorkspaceLayout::Rows& rows = layout.results[step];
    void** const pointers = at<void*>(rows.pointers);
    for (int64_t row = 0; row < rows.count; ++row) {
      pointers[row] = workspace + rows.first + row * rows.stride;
    }
    if (step + 1 == program.ring_steps) std::copy_n(pointers, rows.count, pointers + rows.count);
  }
}

void StripRunner::set_shape(const StripShape& shape) {
  shape_ = shape;
  job_.out = shape.columns;
  job_.in = program_.x.positions(shape.columns);
  job_.scattered.first_column = shape.input_columns.begin;
  job_.scattered.kept_channels = shape.channels;
  const int64_t pixel_bytes = job_.channels * size_of(program_.input.dtype);
  input_offset_ =
      program_.gathers ? 0 : (job_.in.begin - job_.scattered.first_column) * pixel_bytes;
  scatters_ = shape.channels.size() != job_.channels ||
              !is_gapless(shape.output, shape.columns.size(), job_.channels, program_.output.dtype);
}

void StripRunner::commit_plane_taps() {
  if (program_.sum == DType::f32) {
    auto* const narrow = reinterpret_cast<float*>(plane_.weights);
    for (int64_t tap = 0; tap < plane_.count; ++tap) {
      narrow[tap] = static_cast<float>(plane_.weights[tap]);
    }
  }
  const int64_t rows = program_.ring_steps > 0 ? program_.ring_batch : program_.output_batch;
  Taps* const taps = at<Taps>(layout_.plane_taps);
  for (int64_t row = 0; row < rows; ++row) taps[row] = {row * plane_.count, plane_.count, 0};
}

// One pointer for each entry of `range` and each plane tap; null stands for the fill.
template <class RowOf>
const void* const* StripRunner::point_at_input(const RowAddresses& input, Range range,
                                               const RowOf& row_of) {
  const void** const pointers = at<const void*>(layout_.input_pointers);
  const int64_t taps = plane_.count;
  if (!program_.gathers && taps == 1 && input.table == nullptr) {
    const std::byte* const base = input.base + plane_.offsets[0] + input_offset_;
    const int64_t first = input.first;
    const int64_t stride = input.stride;
#pragma GCC unroll 4
    for (int64_t i = 0; i < range.size(); ++i)
      pointers[i] = base + (row_of(range.begin + i) - first) * stride;
    return pointers;
  }
  for (int64_t tap = 0; tap < taps; ++tap) {
    const bool all_fill = plane_.offsets[tap] == PlaneTaps::kFillPlane;
    const int64_t offset = all_fill ? 0 : plane_.offsets[tap] + input_offset_;
    const RowAddresses rows = input;
    const void** pointer = pointers + tap;
    for (int64_t i = range.begin; i < range.end; ++i, pointer += taps) {
      const int64_t row = row_of(i);
      *pointer = row == kFill || all_fill ? nullptr : address_of(rows, row) + offset;
    }
  }
  return pointers;
}

const void* const* StripRunner::point_at_positions(const RowAddresses& input, Range positions) {
  const int64_t* const source = program_.y_view.source;
  if (source == nullptr) return point_at_input(input, positions, std::identity{});
  return point_at_input(input, positions, [=](int64_t position) { return source[position]; });
}

const void* const* StripRunner::point_at_picks(const RowAddresses& input, Range rows) {
  const Taps* const taps = program_.y_view.taps;
  const int64_t* const source = program_.y_view.source;
  if (taps == nullptr) return point_at_positions(input, rows);
  if (source == nullptr)
    return point_at_input(input, rows, [=](int64_t row) { return taps[row].first; });
  return point_at_input(input, rows, [=](int64_t row) { return source[taps[row].first]; });
}

void* const* StripRunner::point_at_output(const RowAddresses& output, Range rows) {
  void** const pointers = at<void*>(layout_.output_pointers);
  if (output.table != nullptr)
    return const_cast<void* const*>(output.table + (rows.begin - output.first));
  auto* const first = const_cast<std::byte*>(address_of(output, rows.begin));
  const int64_t stride = output.stride;
#pragma GCC unroll 4
  for (int64_t i = 0; i < rows.size(); ++i) pointers[i] = first + i * stride;
  return pointers;
}

void* const* StripRunner::ring_at(int64_t position) const {
  const WorkspaceLayout::Rows& ring = layout_.results[program_.ring_steps - 1];
  return at<void*>(ring.pointers) + position % ring.count;
}

void StripRunner::run_step(int index, const void* const* src, void* const* dst, int64_t rows) {
  const Step& step = program_.steps[index];
  job_.src = src;
  job_.dst = dst;
  job_.rows = step.per_plane_tap ? rows * plane_.count : rows;
  job_.length = (step.writes_output_columns ? job_.out : job_.in).size() * job_.channels;
  job_.from = step.from;
  job_.to = step.to;
  job_.element_size = size_of(step.from);
  job_.scattered.strides = index == 0 && program_.gathers ? shape_.input : shape_.output;
  job_.readable = index == 0 ? (shape_.input_columns.end - job_.in.begin) * job_.channels
                             : job_.in.size() * job_.channels + kRowSlackAfter / sizeof(double);
  job_.y = step.blends_planes ? &plane_view_ : &program_.y_view;
  if (step.blends_planes) job_.first_row = job_.first_position = 0;
  step.kernel(job_);
}

// The last of the steps writes to `dst` if that is given. Returns through their own rows otherwise.
void StripRunner::run_steps(int begin, int end, const void* const* src, void* const* dst,
                            int64_t rows) {
  for (int index = begin; index < end; ++index) {
    const bool is_last = index + 1 == end && dst != nullptr;
    void* const* const to = is_last ? dst : at<void*>(layout_.results[index].pointers);
    job_.stream = is_last && index >= program_.ring_steps && shape_.stream;
    run_step(index, src, to, rows);
    src = to;
  }
}

void StripRunner::finish_rows(int begin, const void* const* src, void* const* dst, int64_t rows) {
  const int scatter = static_cast<int>(program_.steps.size()) - 1;
  if (!scatters_) return run_steps(begin, scatter, src, dst, rows);
  const int end = scatter - (program_.ends_with_copy ? 1 : 0);
  run_steps(begin, end, src, nullptr, rows);
  run_step(scatter, end == begin ? src : at<void*>(layout_.results[end - 1].pointers), dst, rows);
}

// Only where the rows from `position` on are one run of memory, all of which is read.
void StripRunner::foresee_input(const RowAddresses& input, int64_t position) {
  const int64_t row_bytes = job_.in.size() * job_.channels * size_of(program_.input.dtype);
  if (program_.gathers || plane_.count != 1 || program_.y_view.source != nullptr ||
      input.table != nullptr || input.stride != row_bytes) {
    job_.ahead.input_bytes = 0;
    return;
  }
  job_.ahead.input = reinterpret_cast<uintptr_t>(input.base) + plane_.offsets[0] +
                     (position - input.first) * row_bytes;
  job_.ahead.input_bytes = row_bytes * program_.y.in_size / program_.y.out_size;
}

// Returns the blended rows.
const void* const* StripRunner::accumulate(const RowAddresses& input, Range rows) {
  const int blend = program_.ring_steps;
  void* const* const sums = at<void*>(layout_.results[blend].pointers);
  const Range needed = program_.y.positions(rows);
  InterruptionCounter counter;
  for (Range piece{needed.end, 0}; piece.begin > needed.begin;) {
    piece = {std::max(piece.begin - program_.ring_batch, needed.begin), piece.begin};
    const void* const* src = point_at_positions(input, piece);
    if (blend > 0) {
      run_steps(0, blend, src, ring_at(0), piece.size());
      src = ring_at(0);
    }
    job_.first_row = rows.begin;
    job_.first_position = piece.begin;
    job_.end_position = piece.end;
    run_step(blend, src, sums, rows.size());
    counter.add(piece.size() * job_.in.size());
  }
  return sums;
}

int64_t StripRunner::run(const RowAddresses& input, const RowAddresses& output, Range rows,
                         int64_t filtered) {
  const Axis& y = program_.y;
  const int64_t last_needed = y.positions(rows).end;
  InterruptionCounter counter;
  if (program_.ring_steps == 0 && program_.blends_rows) {
    // Some rows may be skipped.
    job_.ahead.row_stride =
        input.stride * (y.in_size / std::max<int64_t>(y.band->position_count(), 1));
  }
  for (Range batch{0, rows.begin}; batch.end < rows.end;) {
    batch = {batch.end, std::min(batch.end + program_.output_batch, rows.end)};
    const Range needed = y.positions(batch);
    const void* const* src = nullptr;
    int next_step = program_.ring_steps;
    if (program_.accumulates) {
      src = accumulate(input, batch);
      ++next_step;
    } else if (!program_.blends_rows) {
      src = point_at_picks(input, batch);
    } else if (program_.ring_steps == 0) {
      const Range foreseen{batch.begin, std::min(batch.end + 1, rows.end)};
      src = point_at_positions(input, y.positions(foreseen));
      job_.ahead.rows = shape_.prefetch ? foreseen.size() : 0;
    } else {
      for (filtered = std::max(filtered, needed.begin); filtered < needed.end;) {
        const Range fresh{filtered, std::min(filtered + program_.ring_batch, last_needed)};
        run_steps(0, program_.ring_steps, point_at_positions(input, fresh), ring_at(fresh.begin),
                  fresh.size());
        filtered = fresh.end;
        counter.add(fresh.size() * job_.in.size());
      }
      src = ring_at(needed.begin);
      if (shape_.stream) foresee_input(input, filtered + 2 * program_.ring_batch);
    }
    job_.spare.resumes = batch.begin > rows.begin;
    job_.first_row = batch.begin;
    job_.first_position = needed.begin;
    finish_rows(next_step, src, point_at_output(output, batch), batch.size());
  }
  return filtered;
}

}  // namespace bandloom::detail
