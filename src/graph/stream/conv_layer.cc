#include "graph/stream/conv_layer.h"

#include <algorithm>
#include <utility>

#include "core/arithmetic.h"
#include "core/memory_limit.h"
#include "core/parallel.h"

namespace bandloom::graph {
namespace {

using detail::ceil_div;
using detail::kCacheLine;
using detail::round_up;

// Of a method without tiles, in pixels of a row and of a step: enough to pay for the calls. Both
// are multiples of every tile's height.
constexpr int64_t kLeastBatch = 576;
constexpr int64_t kLeastStep = 1152;
constexpr int64_t kMostStepRows = 8;

}  // namespace

ConvLayer::ConvLayer(const detail::ConvProblem& problem, std::shared_ptr<const ConvWeights> weights,
                     const Plane& output, int64_t tile_phase)
    : weights_(std::move(weights)),
      window_{problem.y, problem.x},
      add_residual_(detail::residual_adder(problem.isa(), DType::f32)),
      residual_stride_(
          Plane::of(problem.isa(), output.size, output.channels, DType::f32).pixel_bytes) {
  const detail::Choices choices = problem.choices(", in a model");
  const detail::ChosenMethod chosen = detail::choose_method(problem, true, choices);
  method_ = chosen.choice->make(problem);
  const int64_t tile = format().tile;
  plane = output;
  has_room_ = plane.pixel_bytes >= format().staged_columns * size_of(plane.dtype);
  label = method_->explain();
  cycles = chosen.cycles;
  weight_bytes = weights_->kept->layout.byte_count() * (tile > 1 ? 4 : 1);
  row_phase = tile_phase % tile;
  for (const int axis : {kDown, kAcross}) {
    growth[axis] = static_cast<double>((window_[axis].taps.count - 1) * window_[axis].dilation);
  }

  const int64_t batch = tile > 1 ? format().batch : std::max(format().batch, kLeastBatch);
  const int64_t width = whole_tiles({0, plane.size[kAcross]}).size();
  const int64_t tiles_down = std::clamp<int64_t>(
      (tile > 1 ? format().batch : kLeastStep) / (tile * width), 1, kMostStepRows);
  step_rows =
      tile * choices.size("tiles down", tiles_down, 1, std::min(4 * tiles_down, kMostStepRows));
  batch_pixels_ = std::min(width, batch / tile);
  staging_stride_ =
      detail::round_up_to_odd_lines(4 * batch_pixels_ * format().staged_columns + kSlackBytes);
  const int64_t pointers = int64_t{sizeof(void*)} * step_rows;
  offsets_.out_rows = pointers * problem.taps();
  offsets_.staging = round_up(offsets_.out_rows + pointers, kCacheLine);
  offsets_.method = offsets_.staging + step_rows * staging_stride_;
  offsets_.end = offsets_.method + method_->workspace_size(step_rows * batch_pixels_);
  check_fits_in_memory(static_cast<double>(offsets_.end), "the workspace");
}

Range ConvLayer::whole_tiles(Range outputs) const {
  const int64_t tile = format().tile;
  return {(outputs.begin + row_phase) / tile * tile - row_phase,
          round_up(outputs.end + row_phase, tile) - row_phase};
}

// The bits of a Winograd output depend on all of its tile's pixels, but on the rim around them only
// if the output is next to it.
Range ConvLayer::reach(size_t input, int axis, Range outputs) const {
  if (input > 0) return outputs;
  const Range tiles = whole_tiles(outputs);
  const Range all = window_[axis].reach(tiles);
  return {all.begin + (tiles.begin < outputs.begin ? 1 : 0),
          all.end - (tiles.end > outputs.end ? 1 : 0)};
}

int64_t ConvLayer::scratch_size(Range /*columns*/) const {
  return offsets_.end;
}

void ConvLayer::run(const Step& step) const {
  const int64_t tile = format().tile;
  const Range pixels = whole_tiles(step.columns);
  const int64_t batches = ceil_div(pixels.size(), batch_pixels_);
  for (int64_t i = 0; i < batches; ++i) {
    const Range share = detail::even_share(pixels.size() / tile, batches, i);
    run_batch(step, whole_tiles(step.rows),
              {pixels.begin + share.begin * tile, pixels.begin + share.end * tile});
  }
}

void ConvLayer::find_taps(const Step& step, Range rows, int64_t x, const std::byte** taps) const {
  const auto& [down, across] = window_;
  const int64_t first = across.start + x * across.stride;
  if (format().tile > 1) {
    const Range all = down.reach(rows);
    const Range held = reach(0, kDown, step.rows);
    for (int64_t y = all.begin; y < all.end; ++y) {
      *taps++ = step.in(0, std::clamp(y, held.begin, held.end - 1), first);
    }
    return;
  }
  const int64_t count = format().joins_taps ? 1 : across.taps.count;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    for (int64_t tap = 0; tap < down.taps.count; ++tap) {
      const int64_t y = down.start + row * down.stride + tap * down.dilation;
      for (int64_t i = 0; i < count; ++i) *taps++ = step.in(0, y, first + i * across.dilation);
    }
  }
}

void ConvLayer::run_batch(const Step& step, Range rows, Range pixels) const {
  const detail::CompiledEpilogue& epilogue = method_->epilogue();
  const bool has_residual = step.inputs.size() > 1;
  auto* const taps = reinterpret_cast<const std::byte**>(step.scratch);
  auto* const out_rows = reinterpret_cast<std::byte**>(step.scratch + offsets_.out_rows);
  find_taps(step, rows, pixels.begin, taps);
  for (int64_t y = rows.begin; y < rows.end; ++y) {
    const bool is_wanted = y >= step.rows.begin && y < step.rows.end;
    out_rows[y - rows.begin] = is_wanted ? step.out(y, pixels.begin) : step.spare;
  }
  // Rows of f32 get their curve and their residual in place.
  const bool may_store = plane.dtype == DType::f32 ||
                         (!has_residual && epilogue.ends_in_registers(format().narrow_type));
  const detail::Matrix staging{step.scratch + offsets_.staging, staging_stride_,
                               4 * format().staged_columns};
  const int64_t pixel_bytes = step.rings[step.inputs[0]].pixel_bytes;
  // Beside large weights, the rows do not stay in L2.
  detail::RowsAhead next_input;
  detail::RowsAhead output;
  if (format().tile > 1 && weight_bytes > cpu_info().l2_bytes / 4) {
    const int64_t next = std::clamp<int64_t>(step.columns.end - pixels.end, 0, batch_pixels_);
    if (next > 0)
      next_input = {taps, rows.size() + 2, pixels.size() * pixel_bytes, next * pixel_bytes};
    output = {out_rows, rows.size(), 0, pixels.size() * plane.pixel_bytes};
  }
  const bool stored =
      method_->run({.rows = rows.size(),
                    .pixels = pixels.size(),
                    .taps = taps,
                    .pixel_bytes = pixel_bytes,
                    .staging = staging,
                    .out = {may_store ? out_rows : nullptr, plane.pixel_bytes, has_room_},
                    .workspace = step.scratch + offsets_.method,
                    .next_input = next_input,
                    .output = output});
  for (int64_t y = step.rows.begin; y < step.rows.end; ++y) {
    const detail::Matrix out{out_rows[y - rows.begin], plane.pixel_bytes, size_of(plane.dtype)};
    const detail::Matrix sums =
        stored ? out
               : detail::Matrix{staging.from(y - rows.begin, 0).data, staging.column_stride, 4};
    epilogue.curve(sums, 1, pixels.size() * sums.row_stride / 4);
    if (has_residual) {
      const bool is_one_run = sums.row_stride == residual_stride_;
      add_residual_({step.in(1, y, pixels.begin), residual_stride_, 4}, sums, pixels.size(),
                    is_one_run ? residual_stride_ / 4 : plane.channels);
    }
    if (!stored) epilogue.store(sums, {out, {}, nullptr}, pixels.size(), plane.channels);
  }
}

}  // namespace bandloom::graph
