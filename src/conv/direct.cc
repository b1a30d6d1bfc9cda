// Convolution by matmul's tile kernels: a tile is a few pixels by a panel of columns.
#include <algorithm>
#include <limits>
#include <utility>

#include "conv/method.h"
#include "core/arithmetic.h"
#include "core/checks.h"
#include "core/element.h"
#include "matmul/pack.h"

namespace bandloom::detail {
namespace {

Dot dot_of(const ConvProblem& problem) {
  return dot_for(problem.isa(), problem.weights->layout().dtype, Halves::widened);
}

class Direct final : public ConvMethod {
 public:
  explicit Direct(const ConvProblem& problem)
      : dot_(dot_of(problem)),
        kernels_(tile_kernels(problem.isa(), dot_)),
        groups_(problem.groups),
        columns_(problem.columns),
        stride_(problem.x.stride),
        step_bytes_(kernels_.width() * format_of(dot_).unit_bytes()),
        group_bytes_(4 * ceil_div(problem.depth, format_of(dot_).depth)),
        panel_bytes_(problem.taps() * group_bytes_ / 4 * step_bytes_) {
    const LeftOperand left(problem.dtype, problem.epilogue->quant.a_zero_point, format_of(dot_).a);
    const int64_t joined_steps = problem.x.taps.count * group_bytes_ / 4;
    const bool joins = problem.joins_taps() && joined_steps <= kBlockSteps;
    taps_ = joins ? problem.y.taps.count : problem.taps();
    steps_ = joins ? joined_steps : group_bytes_ / 4;
    taps_per_pass_ = std::max<int64_t>(2 * kBlockSteps / std::max<int64_t>(steps_, 1), 1);

    WeightKey key = problem.key;
    key.layout = format_of(dot_).name;
    weights_ = problem.weights->packing(
        key, [&](const GatheredWeights& gathered) { return pack(problem.isa(), gathered); });
    leaves_l2_ = std::cmp_greater(weights_->data.size(), cpu_info().l2_bytes / 2);
    format_ = {.conversion = left.conversion,
               .padding = static_cast<std::byte>(left.zero_point),
               .group_elements = group_bytes_ / size_of(format_of(dot_).a),
               .joins_taps = joins,
               // A group's last vector spills into the next group, which is computed after it.
               .staged_columns = round_up(
                   (groups_ - 1) * columns_ + round_up(columns_, kernels_.lanes), kernels_.lanes),
               .batch = leaves_l2_ ? 256 : 48};

    std::vector<int32_t> offsets;
    if (left.zero_point != 0) offsets = weights_->column_sums;
    for (int32_t& offset : offsets)
      offset = static_cast<int32_t>(-int64_t{left.zero_point} * offset);
    epilogue_ = CompiledEpilogue(problem.isa(), *problem.epilogue, is_byte(problem.dtype),
                                 problem.out, {groups_ * columns_, problem.channels, offsets});
  }

  std::string explain() const override {
    return concat("direct, in ", format_of(dot_).name, ", ", taps_, " runs of ", steps_, " steps");
  }

  bool run(const Batch& batch) const override {
    const bool direct = batch.out.data != nullptr && columns_ % kernels_.lanes == 0;
    const Finish finish = epilogue_.finish();
    const std::byte* panel = weights_->data.data();
    // Unless the weights need it, the kernels' prefetch fetches the longer of the next rows.
    const RowsAhead& next = batch.next_input.gapless_bytes() > batch.next_output.gapless_bytes()
                                ? batch.next_input
                                : batch.next_output;
    const std::byte* ahead = next.first();
    const int64_t all_steps = groups_ * ceil_div(columns_, kernels_.width()) * taps_ * steps_ *
                              batch.rows * ceil_div(batch.pixels, kTileRows);
    const int64_t ahead_stride = ceil_div(next.gapless_bytes(), all_steps + 1);
    if (ahead_stride == 0) ahead = panel;
    for (int64_t group = 0; group < groups_; ++group) {
      for (int64_t column = 0; column < columns_; column += kernels_.width()) {
        int64_t tap = 0;
        do {
          const int64_t taps = std::min(taps_per_pass_, taps_ - tap);
          const bool is_last = tap + taps == taps_;
          ahead = run_pass(batch, is_last && direct ? batch.out : batch.staging, tap,
                           std::min(kernels_.width(), columns_ - column),
                           {.a_offset = group * group_bytes_,
                            .a_stride = stride_ * batch.pixel_bytes,
                            .taps = taps,
                            .steps = steps_,
                            .b = panel + tap * steps_ * step_bytes_,
                            .b_stride = step_bytes_,
                            .ahead = ahead,
                            .ahead_stride = ahead_stride,
                            .finish = is_last ? &finish : nullptr,
                            .column = group * columns_ + column,
                            .next = {}});
          tap += taps;
        } while (tap < taps_);
        panel += panel_bytes_;
      }
    }
    return direct;
  }

 private:
  // Group, panel, tap, step.
  Packing pack(Isa isa, const GatheredWeights& gathered) const {
    const int64_t panels = ceil_div(columns_, kernels_.width());
    Packing packing{zeroed_buffer({groups_, panels, panel_bytes_})};
    const PanelPacker packer(isa, gathered.dtype, dot_);
    for (int64_t group = 0; group < groups_; ++group) {
      for (int64_t tap = 0; tap < gathered.taps; ++tap) {
        packer.pack(gathered.of_tap(tap).from(0, group * columns_), gathered.depth, columns_,
                    packing.data.data() + group * panels * panel_bytes_ +
                        tap * group_bytes_ / 4 * step_bytes_,
                    panel_bytes_);
      }
    }
    if (dot_ != Dot::byte_quads) return packing;
    packing.column_sums.resize(gathered.columns);
    const auto* weight = reinterpret_cast<const int8_t*>(gathered.data.data());
    for (int64_t row = 0; row < gathered.taps * gathered.depth; ++row) {
      for (int32_t& sum : packing.column_sums) sum += *weight++;
    }
    return packing;
  }

  // Some taps of one panel, over the whole batch. Returns how far the prefetch has come.
  const std::byte* run_pass(const Batch& batch, Matrix to, int64_t first_tap, int64_t columns,
                            TileJob job) const {
    const int64_t tiles = batch.rows * ceil_div(batch.pixels, kernels_.most_rows(columns));
    if (leaves_l2_) {
      job.ahead = job.b + job.taps * steps_ * step_bytes_;
      job.ahead_stride = ceil_div(step_bytes_, tiles);
    }
    job.partial_stride = batch.staging.column_stride;
    job.out_stride = to.column_stride;
    for (int64_t row = 0; row < batch.rows; ++row) {
      job.a = batch.taps + row * taps_ + first_tap;
      if (first_tap > 0) job.partial = batch.staging.from(row, 0).data + 4 * job.column;
      job.out = to.from(row, 0).data + 4 * job.column;
      const int64_t a_offset = job.a_offset;
      multiply_down(kernels_, job, batch.pixels, columns);
      job.a_offset = a_offset;
    }
    return job.ahead;
  }

  Dot dot_;
  const TileKernels& kernels_;
  int64_t groups_;
  int64_t columns_;
  int64_t stride_;
  int64_t step_bytes_;
  int64_t group_bytes_;
  int64_t panel_bytes_;
  int64_t taps_ = 0;
  int64_t steps_ = 0;
  int64_t taps_per_pass_ = 0;
  bool leaves_l2_ = false;
  std::shared_ptr<const Packing> weights_;
};

double direct_cycles(const ConvProblem& problem) {
  // The tile kernels cannot subtract a weight's zero point.
  if (!problem.key.zero_points.empty()) return std::numeric_limits<double>::infinity();
  const Dot dot = dot_of(problem);
  const int64_t vectors = tile_kernels(problem.isa(), dot).vectors_for(problem.columns);
  const int64_t steps = problem.taps() * ceil_div(problem.depth, format_of(dot).depth);
  return static_cast<double>(problem.groups * vectors) *
         (static_cast<double>(steps) * (vectors == 1 ? 0.6 : 0.5) + 4);
}

}  // namespace

const MethodChoice kDirectMethod{direct_cycles,
                                 [](const ConvProblem& problem) -> std::unique_ptr<ConvMethod> {
                                   return std::make_unique<Direct>(problem);
                                 }};

}  // namespace bandloom::detail
