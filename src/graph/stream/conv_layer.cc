#include "graph/stream/conv_layer.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "cpu/parallel.h"

namespace bandloom::graph {
namespace {

using detail::ceil_div;
using detail::round_up;

// Of a method without tiles, in pixels of a row and of a step: enough to pay for the calls. Both
// are multiples of every tile's height.
constexpr int64_t kLeastBatch = 576;
constexpr int64_t kLeastStep = 1152;
constexpr int64_t kMostStepRows = 8;

}  // namespace

ConvLayer::ConvLayer(const detail::WindowProduct& problem, const Packer& pack,
                     const Epilogue& epilogue, const Plane& output, int64_t tile_phase)
    : window_{problem.y, problem.x},
      add_residual_(detail::residual_adder(problem.isa(), DType::f32)),
      residual_stride_(
          Plane::of(problem.isa(), output.size, output.channels, DType::f32).pixel_bytes) {
  const detail::Choices choices = problem.choices(", in a model");
  const detail::ChosenMethod chosen = detail::choose_method(problem, true, choices);
  method_ = chosen.choice->make(problem);
  weights_ = pack(*method_);
  tables_ = Buffer(method_->table_bytes());
  operands_ = method_->bind(weights_->data(), epilogue, tables_.data());
  const int64_t tile = format().tile;
  plane = output;
  has_room_ = plane.pixel_bytes >= format().staged_columns * size_of(plane.dtype);
  label = method_->explain();
  cycles = chosen.cycles;
  weight_bytes = problem.taps() * problem.depth * problem.groups * problem.columns *
                 size_of(problem.weight_type) * (tile > 1 ? 4 : 1);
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
  detail::Carver carver;
  driver_ = detail::ConvDriver(*method_, step_rows, batch_pixels_, carver);
  scratch_bytes_ = carver.size();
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
  return scratch_bytes_;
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

void ConvLayer::run_batch(const Step& step, Range rows, Range pixels) const {
  const detail::CompiledEpilogue& epilogue = operands_.epilogue;
  const bool has_residual = step.inputs.size() > 1;
  const int64_t pixel_bytes = step.rings[step.inputs[0]].pixel_bytes;
  const int64_t first = window_[kAcross].start + pixels.begin * window_[kAcross].stride;
  // A tile may reach rows that none of its wanted outputs depends on.
  const Range held = reach(0, kDown, step.rows);
  detail::Batch batch = driver_.batch(
      operands_, rows, pixels.size(), pixel_bytes, step.scratch, [&](int64_t y, int64_t) {
        return step.in(0, std::clamp(y, held.begin, held.end - 1), first);
      });
  std::byte** const out_rows = driver_.out_rows(step.scratch);
  for (int64_t y = rows.begin; y < rows.end; ++y) {
    const bool is_wanted = y >= step.rows.begin && y < step.rows.end;
    out_rows[y - rows.begin] = is_wanted ? step.out(y, pixels.begin) : step.spare;
  }
  // Rows of f32 get their curve and their residual in place.
  const bool may_store = plane.dtype == DType::f32 ||
                         (!has_residual && epilogue.ends_in_registers(format().narrow_type));
  batch.out = {may_store ? out_rows : nullptr, plane.pixel_bytes, has_room_};
  // Beside large weights, the rows do not stay in L2.
  if (format().tile > 1 && weight_bytes > cpu_info().l2_bytes / 4) {
    const int64_t next = std::clamp<int64_t>(step.columns.end - pixels.end, 0, batch_pixels_);
    if (next > 0) {
      batch.next_input = {batch.taps, rows.size() + 2, pixels.size() * pixel_bytes,
                          next * pixel_bytes};
    }
    batch.output = {out_rows, rows.size(), 0, pixels.size() * plane.pixel_bytes};
  }
  const bool stored = method_->run(batch);
  for (int64_t y = step.rows.begin; y < step.rows.end; ++y) {
    const detail::Matrix out{out_rows[y - rows.begin], plane.pixel_bytes, size_of(plane.dtype)};
    const detail::Matrix sums = stored ? out
                                       : detail::Matrix{batch.staging.from(y - rows.begin, 0).data,
                                                        batch.staging.column_stride, 4};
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
