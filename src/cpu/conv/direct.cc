// Convolution by matmul's tile kernels: a tile is a few pixels by a panel of columns.
#include <algorithm>
#include <limits>

#include "core/arithmetic.h"
#include "core/checks.h"
#include "core/element.h"
#include "core/workspace.h"
#include "cpu/conv/method.h"
#include "cpu/core_rates.h"
#include "cpu/matmul/pack.h"

namespace bandloom::detail {
namespace {

Dot dot_of(const WindowProduct& problem) {
  return dot_for(problem.isa(), problem.weight_type, Halves::widened);
}

// How the window is walked: each tap, or row of taps, is a run of steps.
struct Runs {
  int64_t count = 0;
  int64_t steps = 0;
  int64_t group_elements = 0;
  bool joins_taps = false;
  bool shares_units = false;  // between neighbouring pixels

  explicit Runs(const WindowProduct& problem) {
    const DotFormat format = format_of(dot_of(problem));
    const int64_t across = problem.x.taps.count;
    group_elements = round_up(problem.depth, format.depth);
    joins_taps = problem.joins_taps() && across * group_elements <= kBlockSteps * format.depth;
    // A ragged run meets the next pixel with a weight of zero, which cannot cancel a NaN.
    shares_units = joins_taps && group_elements != problem.depth &&
                   (format.b == DType::i8 || across * problem.depth % format.depth == 0) &&
                   across * (group_elements - problem.depth) >= format.depth;
    if (shares_units) group_elements = problem.depth;
    count = joins_taps ? problem.y.taps.count : problem.taps();
    steps = ceil_div((joins_taps ? across : 1) * group_elements, format.depth);
  }
};

class Direct final : public ConvMethod {
 public:
  explicit Direct(const WindowProduct& problem)
      : ConvMethod(problem),
        dot_(dot_of(problem)),
        kernels_(tile_kernels(problem.isa(), dot_)),
        runs_(problem),
        groups_(problem.groups),
        columns_(problem.columns),
        stride_(problem.x.stride),
        step_bytes_(panel_width() * format_of(dot_).unit_bytes()),
        group_bytes_(runs_.group_elements * size_of(format_of(dot_).a)),
        panel_bytes_(runs_.count * runs_.steps * step_bytes_),
        runs_per_pass_(std::max<int64_t>(2 * kBlockSteps / std::max<int64_t>(runs_.steps, 1), 1)) {
    const LeftOperand left(problem.dtype, problem.epilogue.a_zero_point, format_of(dot_).a);
    const int64_t panel_bytes = checked_bytes(
        {groups_, ceil_div(columns_, kernels_.width()), panel_bytes_}, "the packed weight");
    set_packing(runs_.shares_units ? "units across pixels" : format_of(dot_).name,
                panel_bytes + (dot_ == Dot::byte_quads ? 4 * groups_ * columns_ : 0));
    excess_ = left.zero_point;
    leaves_l2_ = panel_bytes > cpu_info().l2_bytes / 2;
    format_ = {.conversion = left.conversion,
               .padding = static_cast<std::byte>(left.zero_point),
               .group_elements = runs_.group_elements,
               .joins_taps = runs_.joins_taps,
               .overreads = runs_.shares_units,
               // A group's last vector spills into the next group, which is computed after it.
               .staged_columns = round_up(
                   (groups_ - 1) * columns_ + round_up(columns_, kernels_.lanes), kernels_.lanes),
               .narrow_type = kernels_.narrow_type,
               .batch = leaves_l2_ ? 256 : 48};
  }

  std::string explain() const override {
    return concat("direct, in ", format_of(dot_).name, ", ", runs_.count, " runs of ", runs_.steps,
                  " steps");
  }

  bool run(const Batch& batch) const override {
    const bool is_ragged = !batch.out.has_room && columns_ % kernels_.lanes != 0;
    // A later pass over whole vectors would run past a ragged row.
    const bool direct =
        batch.out.rows != nullptr &&
        (!is_ragged || batch.operands->epilogue.ends_in_registers(kernels_.narrow_type));
    const Finish& finish = batch.operands->epilogue.finish();
    const std::byte* panel = batch.operands->weights;
    // Unless the weights need it, the kernels' prefetch fetches the longer of the next rows.
    const RowsAhead& next = batch.next_input.gapless_bytes() > batch.next_output.gapless_bytes()
                                ? batch.next_input
                                : batch.next_output;
    const std::byte* ahead = next.first();
    const int64_t all_steps = groups_ * ceil_div(columns_, kernels_.width()) * runs_.count *
                              runs_.steps * batch.rows * ceil_div(batch.pixels, kTileRows);
    const int64_t ahead_stride = ceil_div(next.gapless_bytes(), all_steps + 1);
    if (ahead_stride == 0) ahead = panel;
    for (int64_t group = 0; group < groups_; ++group) {
      for (int64_t column = 0; column < columns_; column += kernels_.width()) {
        int64_t tap = 0;
        do {
          const int64_t taps = std::min(runs_per_pass_, runs_.count - tap);
          const bool is_last = tap + taps == runs_.count;
          ahead = run_pass(
              batch, is_last && direct, tap, std::min(kernels_.width(), columns_ - column),
              {.a_offset = group * group_bytes_,
               .a_stride = stride_ * batch.pixel_bytes,
               .taps = taps,
               .steps = runs_.steps,
               .b = panel + tap * runs_.steps * step_bytes_,
               .b_stride = step_bytes_,
               .ahead = ahead,
               .ahead_stride = ahead_stride,
               .finish = is_last ? &finish : nullptr,
               .column = group * columns_ + column,
               .narrows = is_last && direct && size_of(batch.operands->epilogue.out()) != 4,
               .next = {}});
          tap += taps;
        } while (tap < runs_.count);
        panel += panel_bytes_;
      }
    }
    return direct;
  }

  // Group, panel, tap, step.
  void pack(const GatheredWeights& gathered, const ChannelValues& /*zero_points*/,
            std::byte* packed) const override {
    const int64_t panels = ceil_div(columns_, kernels_.width());
    const PanelPacker packer =
        PanelPacker(product().isa(), gathered.dtype, dot_).narrowed(panel_width());
    const int64_t at_once = runs_.shares_units ? gathered.taps / runs_.count : 1;
    for (int64_t group = 0; group < groups_; ++group) {
      for (int64_t tap = 0; tap < gathered.taps; tap += at_once) {
        packer.pack(gathered.of_tap(tap).from(0, group * columns_), at_once * gathered.depth,
                    columns_,
                    packed + group * panels * panel_bytes_ + tap * panel_bytes_ / gathered.taps,
                    panel_bytes_);
      }
    }
    if (dot_ != Dot::byte_quads) return;
    const std::span sums(reinterpret_cast<int32_t*>(packed + groups_ * panels * panel_bytes_),
                         gathered.columns);
    const auto* weight = reinterpret_cast<const int8_t*>(gathered.data);
    for (int64_t row = 0; row < gathered.taps * gathered.depth; ++row) {
      for (int32_t& sum : sums) sum += *weight++;
    }
  }

 private:
  // A lone panel has no gaps, which would leave most of a cache's sets unused.
  int64_t panel_width() const {
    return std::min(kernels_.width(), round_up(columns_, kernels_.lanes));
  }

  // Some taps of one panel, over the whole batch. Returns how far the prefetch has come.
  const std::byte* run_pass(const Batch& batch, bool is_direct, int64_t first_tap, int64_t columns,
                            TileJob job) const {
    const int64_t tiles = batch.rows * ceil_div(batch.pixels, kernels_.most_rows(columns));
    if (leaves_l2_) {
      job.ahead = job.b + job.taps * runs_.steps * step_bytes_;
      job.ahead_stride = ceil_div(step_bytes_, tiles);
    }
    if (is_direct && !batch.out.has_room) job.last_lanes = columns % kernels_.lanes;
    job.partial_stride = batch.staging.column_stride;
    const std::byte* const panel = job.b;
    const Range pass{first_tap, first_tap + job.taps};
    const int64_t per_row = runs_.joins_taps ? 1 : product().x.taps.count;
    for (int64_t row = 0; row < batch.rows; ++row) {
      // Rows of zeros add nothing, but rows of a zero point do.
      const Range rows =
          excess_ == 0 ? batch.rows_of_taps(product().y, row) : Range{0, product().y.taps.count};
      const int64_t begin = std::clamp(rows.begin * per_row, pass.begin, pass.end);
      job.taps = std::clamp(rows.end * per_row, begin, pass.end) - begin;
      job.a = batch.taps + row * runs_.count + begin;
      job.b = panel + (begin - first_tap) * runs_.steps * step_bytes_;
      if (first_tap > 0) job.partial = batch.staging.from(row, 0).data + 4 * job.column;
      const Matrix to = batch.row_of(row, is_direct);
      job.out = to.data + (job.narrows ? size_of(kernels_.narrow_type) : 4) * job.column;
      job.out_stride = to.row_stride;
      const int64_t a_offset = job.a_offset;
      multiply_down(kernels_, job, batch.pixels, columns);
      job.a_offset = a_offset;
    }
    return job.ahead;
  }

  Dot dot_;
  const TileKernels& kernels_;
  Runs runs_;
  int64_t groups_;
  int64_t columns_;
  int64_t stride_;
  int64_t step_bytes_;
  int64_t group_bytes_;
  int64_t panel_bytes_;
  int64_t runs_per_pass_;
  bool leaves_l2_ = false;
};

double direct_cycles(const WindowProduct& problem) {
  // The tile kernels cannot subtract a weight's zero point.
  if (problem.epilogue.has_b_zero_point) return std::numeric_limits<double>::infinity();
  const TileKernels& kernels = tile_kernels(problem.isa(), dot_of(problem));
  const int64_t vectors = kernels.vectors_for(problem.columns);
  const Runs runs(problem);
  const CoreRates rates = core_rates(problem.isa());
  // A tile of one vector loads more than it multiplies.
  const double narrow = 1.2 * std::max(rates.multiply_add, rates.load);
  const bool halves = rates.splits_vectors() && kernels.takes_half(problem.columns);
  const double per_step = halves ? narrow * 2 / 3 : vectors == 1 ? narrow : rates.multiply_add;
  return static_cast<double>(problem.groups * vectors) *
         (static_cast<double>(runs.count * runs.steps) * per_step + 8 * rates.multiply_add);
}

}  // namespace

const MethodChoice kDirectMethod{"direct", direct_cycles,
                                 [](const WindowProduct& problem) -> std::unique_ptr<ConvMethod> {
                                   return std::make_unique<Direct>(problem);
                                 }};

}  // namespace bandloom::detail
