#include "cpu/resize/schedule.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <ranges>

#include "core/arithmetic.h"
#include "core/workspace.h"
#include "cpu/parallel.h"
#include "cpu/resize/strip.h"

namespace bandloom::detail {
namespace {

// Replaces each tap by one for each of `output`'s, working backwards so as to stay in place.
void multiply_taps(PlaneTaps& plane, const Band& band, const Taps& output, int64_t first_input,
                   int64_t stride) {
  for (int64_t old = plane.count - 1; old >= 0; --old) {
    const int64_t offset = plane.offsets[old];
    const double weight = plane.weights[old];
    for (int64_t tap = 0; tap < output.count; ++tap) {
      const int64_t input = band.source_of(output.first + tap);
      const bool fills = input == kFill || offset == PlaneTaps::kFillPlane;
      const int64_t at = old * output.count + tap;
      plane.offsets[at] = fills ? PlaneTaps::kFillPlane : offset + (input - first_input) * stride;
      plane.weights[at] = weight * band.weights[output.offset + tap];
    }
  }
  plane.count *= output.count;
}

bool is_whole(const ResizeProgram& program, const ResizeCall& call) {
  return call.output.layout.shape == program.problem.output.shape;
}

class Schedule {
 public:
  Schedule(const ResizeProgram& program, const ResizeCall& call)
      : program_(program),
        call_(call),
        in_strides_(call.input.layout.byte_strides),
        out_strides_(call.output.layout.byte_strides),
        columns_(program.x.of(call.output_region, kOnly)),
        rows_(program.y.of(call.output_region, kOnly)),
        first_strip_(columns_.begin / program.strip_width),
        strips_(ceil_div(columns_.end, program.strip_width) - first_strip_),
        batches_(ceil_div(rows_.size(), program.output_batch)),
        units_(strips_ * batches_),
        resizes_planes_(
            std::ranges::any_of(program.planes, [](auto& a) { return a.band.has_value(); })),
        shape_{.columns = {},
               .input_columns = program.x.of(call.input_region, kOnly),
               .channels = program.channel.of(call.output_region, kOnly),
               .input = {program.x.of(in_strides_), program.channel.of(in_strides_)},
               .output = {program.x.of(out_strides_), program.channel.of(out_strides_)},
               .stream = is_whole(program, call)
                             ? program.streams
                             : suits_streaming(program, call.input.layout.byte_count(),
                                               call.output.layout.byte_count()),
               .prefetch = call.input.layout.byte_count() > cpu_info().l2_bytes} {
    for (const Axis& axis : program.planes) units_ *= call.output_region[axis.index].size();
  }

  /// A unit is one batch of rows of one strip.
  int64_t units() const { return units_; }

  void run(Range units, int worker) const {
    StripRunner runner(program_, program_.workspace,
                       call_.workspace + worker * program_.workspace.size);
    StripShape shape = shape_;
    int64_t batch = units.begin % batches_;
    int64_t strip = units.begin / batches_ % strips_;
    int64_t plane = units.begin / batches_ / strips_;
    for (int64_t left = units.size(); left > 0; batch = 0) {
      const int64_t start = (first_strip_ + strip) * program_.strip_width;
      const Range columns{std::max(start, columns_.begin),
                          std::min(start + program_.strip_width, columns_.end)};
      if (columns != shape.columns) {
        shape.columns = columns;
        runner.set_shape(shape);
      }
      const int64_t count = std::min(left, batches_ - batch);
      const int64_t first_row = rows_.begin + batch * program_.output_batch;
      run_plane(runner, plane, columns,
                {first_row, std::min(first_row + count * program_.output_batch, rows_.end)});
      left -= count;
      if (++strip == strips_) {
        strip = 0;
        ++plane;
      }
    }
    if (shape.stream) hwy::FlushStream();
  }

 private:
  static constexpr Range kOnly{0, 1};

  void run_plane(StripRunner& runner, int64_t plane, Range columns, Range rows) const {
    RowAddresses input{.base = static_cast<const std::byte*>(call_.input.data),
                       .stride = program_.y.of(in_strides_),
                       .first = program_.y.of(call_.input_region, kOnly).begin};
    RowAddresses output{.base = static_cast<const std::byte*>(call_.output.data) +
                                (columns.begin - columns_.begin) * shape_.output.pixel,
                        .stride = program_.y.of(out_strides_),
                        .first = rows_.begin};
    PlaneTaps& taps = runner.plane_taps();
    taps.count = 1;
    taps.offsets[0] = 0;
    taps.weights[0] = 1;
    for (const Axis& axis : std::views::reverse(program_.planes)) {
      const Range range = call_.output_region[axis.index];
      const int64_t index = plane % range.size();
      plane /= range.size();
      output.base += index * out_strides_[axis.index];
      if (axis.band) {
        multiply_taps(taps, *axis.band, axis.band->taps[range.begin + index],
                      call_.input_region[axis.index].begin, in_strides_[axis.index]);
      } else {
        input.base += index * in_strides_[axis.index];
      }
    }
    if (resizes_planes_) runner.commit_plane_taps();
    runner.run(input, output, rows, 0);
  }

  const ResizeProgram& program_;
  const ResizeCall& call_;
  const Shape& in_strides_;
  const Shape& out_strides_;
  Range columns_;
  Range rows_;
  int64_t first_strip_;
  int64_t strips_;
  int64_t batches_;
  int64_t units_;
  bool resizes_planes_;
  StripShape shape_;
};

}  // namespace

void run_resize(const ResizeProgram& program, ResizeCall call, std::span<std::byte> workspace,
                Executor& executor) {
  check_disjoint(call.input, call.output);
  if (call.output.layout.element_count() == 0) return;
  const InlineLayout& input = call.input.layout;
  check_input_strides(program,
                      {program.x.of(input.byte_strides), program.channel.of(input.byte_strides)},
                      program.x.of(input.shape));
  call.workspace = checked_workspace(workspace, program.workspace_size());
  const Schedule schedule(program, call);
  // A small region does not earn all the plan's workers.
  const double share = static_cast<double>(call.output.layout.element_count()) /
                       static_cast<double>(program.output.element_count());
  const int workers = is_whole(program, call)
                          ? program.workers
                          : workers_for(program.cycles * share, program.workers);
  const int64_t tasks =
      std::min({program.tasks, tasks_for(program.cycles * share, workers), schedule.units()});
  parallel_for(executor, tasks, workers, [&](int64_t task, int worker) {
    schedule.run(even_share(schedule.units(), tasks, task), worker);
  });
}

}  // namespace bandloom::detail
