// Builds the chain of kernels that a row flows through.
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/arithmetic.h"
#include "core/element.h"
#include "core/memory_limit.h"
#include "cpu/resize/byte_passes.h"
#include "cpu/resize/column_kernel.h"
#include "cpu/resize/program.h"
#include "cpu/resize/row_kernel.h"
#include "cpu/resize/walk.h"

namespace bandloom::detail {
namespace {

// Each tap of the 16-bit blend rounds by 1/64 of a level.
constexpr int64_t kMaxShortTaps = 8;
// With more, the rounding of 16-bit pairs adds up, and an accumulation in f32 is faster.
constexpr int64_t kMaxByteTaps = 64;
constexpr int64_t kOverlappingRows = 4;
constexpr int64_t kAccumulatedRows = 8;

// Whether 255 times the gain on both axes fits the 16-bit sums.
bool suits_shorts(const Band& band) {
  return band.max_taps <= kMaxShortTaps && short_weight_bits(band) >= kShortWeightBits &&
         largest_gain(band) <= 2;
}

template <class T>
Buffer repeat_channels(const std::vector<double>& values, double otherwise, int64_t count) {
  Buffer buffer(count * sizeof(T));
  for (int64_t i = 0; i < count; ++i) {
    reinterpret_cast<T*>(buffer.data())[i] =
        static_cast<T>(values.empty() ? otherwise : values[i % std::ssize(values)]);
  }
  return buffer;
}

class ChainBuilder {
 public:
  ChainBuilder(ResizeProgram& program, const ResizeOptions& options, Direction direction,
               const Choices& choices)
      : program_(program),
        options_(options),
        choices_(choices),
        kernels_(resize_kernels(program.isa)),
        channels_(program.channel.in_size),
        filters_planes_(std::ranges::any_of(program.planes, &Axis::is_filtered)),
        affine_(!options.gain.empty() || !options.offset.empty()),
        current_(program.input.dtype),
        before_planes_(filters_planes_),
        rows_(program.y.out_size) {
    program.blends_rows = program.y.is_filtered();
    if (program.blends_rows) rows_ = program.y.positions({0, program.y.out_size}).size();
    const bool mixes = filters_planes_ || program.blends_rows || program.x.is_filtered();
    decodes_ = mixes && (options.alpha || options.linear_light);
    pillow_ = options.convention == Convention::pillow && direction == Direction::forward &&
              current_ == DType::u8 && !filters_planes_ && !decodes_;
    choose_sum();
  }

  void build() {
    if (needs_gather()) {
      program_.gathers = true;
      add({.name = "gather", .kernel = kernels_.gather, .to = current_, .loose = true}, 3);
    }
    if (decodes_) add_per_pixel("decode alpha and light", kernels_.decode);
    if (filters_planes_) add_plane_blend();
    add_passes();
    if (decodes_) add_per_pixel("encode alpha and light", kernels_.encode);
    if (affine_) add_per_pixel("gain and offset", kernels_.affine);
    add_ending();
    fill_job();
  }

 private:
  DType sum() const { return program_.sum; }

  void choose_sum() {
    for (const Axis& axis : program_.planes) {
      if (axis.band) program_.max_plane_taps *= std::max<int64_t>(axis.band->max_taps, 1);
      check_fits_in_memory(static_cast<double>(program_.max_plane_taps) * 512,
                           "the filter's table");
    }
    const auto taps_of = [](const Axis& axis) { return axis.band ? axis.band->max_taps : 0; };
    const bool is_too_long =
        program_.max_plane_taps > kMostTapsInOneSum ||
        std::max(taps_of(program_.x), taps_of(program_.y)) > kMostTapsInOneSum * kTapsPerPart ||
        (taps_of(program_.y) > kMostTapsInOneSum && !moves_forwards(*program_.y.band));
    const bool wide = program_.input.dtype == DType::f64 || program_.output.dtype == DType::f64;
    program_.sum = wide || is_too_long ? DType::f64 : DType::f32;
  }

  bool needs_gather() const {
    const auto reads_fill = [](const Axis& axis) { return axis.band && axis.band->reads_fill(); };
    const Dims& strides = program_.input.byte_strides;
    return (program_.x.band && !program_.x.band->source.empty()) || reads_fill(program_.y) ||
           std::ranges::any_of(program_.planes, reads_fill) ||
           !is_gapless({program_.x.of(strides), program_.channel.of(strides)}, program_.x.in_size,
                       channels_, current_);
  }

  // `cycles` is per vector of the sums.
  void add(Step step, double cycles) {
    step.from = current_;
    step.writes_output_columns = has_output_columns_;
    step.per_plane_tap = before_planes_;
    current_ = step.to;
    program_.steps.push_back(step);
    const int64_t pixels = has_output_columns_ ? program_.x.out_size : program_.x.in_size;
    const double vectors = static_cast<double>(pixels * channels_ * size_of(sum())) /
                           static_cast<double>(kernels_.vector_bytes);
    charge_rows(cycles * vectors *
                static_cast<double>(before_planes_ ? program_.max_plane_taps : 1));
  }

  void charge_rows(double cycles_per_row) {
    constexpr double kCyclesPerCall = 10;
    auto rows = static_cast<double>(rows_);
    for (const Axis& axis : program_.planes) rows *= static_cast<double>(axis.out_size);
    program_.cycles += rows * (cycles_per_row + kCyclesPerCall);
  }

  void add_conversion(DType to) {
    add({.name = "convert", .kernel = kernels_.convert[current_][to], .to = to}, 1.5);
  }

  void convert_to(DType to) {
    if (current_ != to) add_conversion(to);
  }

  void add_per_pixel(std::string_view name, const PerType<RowKernel>& kernels) {
    // These kernels read whole vectors, which only scratch rows allow.
    if (current_ != sum() || program_.steps.empty()) add_conversion(sum());
    add({.name = name, .kernel = kernels[sum()], .to = sum(), .loose = true},
        options_.linear_light ? 30 : 2);
  }

  void add_plane_blend() {
    if (kernels_.blend[current_][sum()] == nullptr) convert_to(sum());
    before_planes_ = false;
    add({.name = "blend planes",
         .kernel = kernels_.blend[current_][sum()],
         .to = sum(),
         .blends_planes = true},
        1 + static_cast<double>(program_.max_plane_taps));
  }

  bool allows_shorts() const {
    return current_ == DType::u8 && program_.output.dtype == DType::u8 && !affine_ &&
           program_.blends_rows && suits_shorts(*program_.x.band) && suits_shorts(*program_.y.band);
  }

  std::optional<ColumnKernel> try_shorts(const ColumnProblem& problem) const {
    return program_.columns_first && allows_shorts() ? short_columns(problem) : std::nullopt;
  }

  // As the last step, straight into the output.
  bool add_last_columns() {
    if (!allows_walk()) return false;
    std::optional<ColumnKernel> chosen = walk_columns(column_problem(), program_.output.dtype);
    if (!chosen || !choices_.flag("columns into the output", true)) return false;
    add_column_kernel(std::move(*chosen), program_.output.dtype);
    program_.steps.back().loose = false;
    return true;
  }

  void add_columns() {
    const Band& band = *program_.x.band;
    const ColumnProblem problem = column_problem();
    ColumnKernel chosen;
    DType to = current_;
    if (band.is_pick()) {
      chosen = pick_columns(problem);
    } else if (pillow_) {
      chosen = pillow_columns(problem);
    } else if (auto shorts = try_shorts(problem)) {
      chosen = std::move(*shorts);
      has_shorts_ = true;
      to = kShorts;
    } else {
      chosen = float_columns(problem, sum(), choices_);
      to = sum();
    }
    add_column_kernel(std::move(chosen), to);
  }

  void add_column_kernel(ColumnKernel chosen, DType to) {
    convert_to(chosen.from);
    has_output_columns_ = true;
    add({.name = chosen.name, .kernel = chosen.kernel, .to = to, .loose = program_.x.is_filtered()},
        0);
    charge_rows(chosen.cycles);
    program_.column_block = std::max(program_.column_block, chosen.block);
    program_.x.packed = std::move(chosen.packed);
    if (chosen.transposes) program_.transposed_pixel_bytes = channels_ * kernels_.vector_bytes;
  }

  std::optional<BytePasses> try_byte_passes() const {
    const bool ends_in_bytes = program_.output.dtype == DType::u8 && !affine_;
    const bool is_picture = ends_in_bytes || options_.fixed_point;
    const Axis& x = program_.x;
    if (current_ != DType::u8 || sum() != DType::f32 || !is_picture || pillow_ ||
        !program_.blends_rows || program_.y.band->max_taps > kMaxByteTaps) {
      return {};
    }
    // Columns go first where they stay 16 bits wide, or make the rows fewer to widen.
    if (x.band && program_.columns_first &&
        (!x.is_filtered() || program_.y.out_size >= program_.y.in_size ||
         try_shorts(column_problem()))) {
      return {};
    }
    return choose_byte_passes(kernels_, *program_.y.band, x.band ? &*x.band : nullptr, channels_,
                              ends_in_bytes);
  }

  void add_byte_passes(BytePasses passes) {
    program_.columns_first = false;
    program_.y.packed = std::move(passes.rows);
    add_blend(
        {.name = "blend rows in fixed point", .kernel = passes.blend, .to = kShorts, .loose = true},
        0.2);
    if (passes.columns) return add_column_kernel(std::move(*passes.columns), sum());
    add({.name = "convert", .kernel = kernels_.widen_shorts, .to = sum(), .loose = true}, 1);
    if (program_.x.band) add_columns();
  }

  // Whether one kernel could do both passes, from the stored type to the same.
  bool is_bilinear() const {
    const auto has_one_or_two = [](const Axis& axis) {
      return axis.is_filtered() && std::ranges::all_of(axis.band->taps, [](const Taps& taps) {
               return taps.count == 1 || taps.count == 2;
             });
    };
    return is_narrow_float(current_) && program_.output.dtype == current_ && sum() == DType::f32 &&
           program_.columns_first && !decodes_ && !affine_ && has_one_or_two(program_.x) &&
           has_one_or_two(program_.y);
  }

  // Not `program_.streams`, which tuning ties to the threads: a kernel decides the sign of a zero.
  bool is_large() const {
    return suits_streaming(program_, program_.input.byte_count(), program_.output.byte_count());
  }

  // A walk streams only rows that start on 16 bytes.
  bool allows_walk() const {
    const int64_t row_bytes = program_.x.out_size * channels_ * size_of(program_.output.dtype);
    return program_.x.is_filtered() && sum() == DType::f32 && !decodes_ && !affine_ && !pillow_ &&
           (row_bytes % 16 == 0 || !is_large());
  }

  ColumnProblem column_problem() const {
    return {kernels_, *program_.x.band, channels_, std::max<int64_t>(rows_, 1),
            current_, program_.isa};
  }

  // A walk along long rows, or else a kernel that goes down short ones.
  bool add_both_axes() {
    if (!program_.blends_rows || !program_.x.band) return false;
    const Band& rows = *program_.y.band;
    const DType stored = program_.output.dtype;
    const bool of_bytes = current_ == DType::u8;
    std::optional<ColumnKernel> chosen;
    if (allows_walk() && (of_bytes ? allows_shorts() : program_.columns_first)) {
      chosen = walk_both_axes(column_problem(), rows, stored);
    }
    const bool walks = chosen.has_value();
    if (!walks && is_bilinear()) chosen = bilinear_columns(column_problem());
    if (!chosen || !choices_.flag("both axes at once", walks || !is_large())) return false;
    charge_rows(chosen->cycles);
    program_.column_block = chosen->block;
    if (walks) program_.spare_rows = walk_taps(rows, *program_.x.band);
    program_.x.packed = std::move(chosen->packed);
    program_.y.packed = of_bytes ? pack_shorts(rows, kShortWeightBits) : pack_floats(rows, sum());
    has_output_columns_ = true;
    add_blend({.name = chosen->name, .kernel = chosen->kernel, .to = stored}, 0.5);
    return true;
  }

  bool suits_corners() const {
    if (channels_ * size_of(sum()) < kernels_.vector_bytes) return false;
    // Each output loads and widens all its corners, which two passes share among several.
    const double growth = static_cast<double>(program_.y.out_size) / static_cast<double>(rows_);
    const bool is_ragged = channels_ * size_of(sum()) % kernels_.vector_bytes != 0;
    return choices_.flag("four corners at once", current_ == DType::f32
                                                     ? growth <= 2.5 || is_large() || is_ragged
                                                     : growth <= 1);
  }

  void add_corners() {
    program_.x.packed = pack_floats(*program_.x.band, sum());
    program_.y.packed = pack_floats(*program_.y.band, sum());
    has_output_columns_ = true;
    add_blend({.name = "four corners, vectors across channels",
               .kernel = kernels_.corners[current_],
               .to = current_},
              1);
  }

  void add_passes() {
    if (is_bilinear() && suits_corners()) return add_corners();
    if (add_both_axes()) return;
    if (auto passes = try_byte_passes()) return add_byte_passes(std::move(*passes));
    if (program_.blends_rows) {
      if (program_.x.band && program_.columns_first) add_columns();
      add_row_blend(program_.x.band && !program_.columns_first);
      if (program_.columns_first) return;
    }
    if (program_.x.band && !add_last_columns()) add_columns();
  }

  void add_accumulation() {
    const Band& band = *program_.y.band;
    program_.accumulates = true;
    program_.piece_rows = round_up(kAccumulatedRows, program_.column_block);
    program_.column_block = kAccumulatedRows;
    if (band.max_taps > kMostTapsInOneSum) program_.spare_rows = most_open_outputs(band);
    add_blend({.name = "blend rows, each once into the open outputs",
               .kernel = kernels_.accumulate[current_],
               .to = sum(),
               .loose = true},
              0.6);
  }

  void add_float_blend(bool columns_follow) {
    if (kernels_.blend[current_][sum()] == nullptr) convert_to(sum());
    program_.y.packed = pack_floats(*program_.y.band, sum());
    const bool is_last = !columns_follow && !decodes_ && !affine_;
    const int64_t pixels = has_output_columns_ ? program_.x.out_size : program_.x.in_size;
    const RowBlend blend = choose_row_blend({kernels_, *program_.y.band, current_, sum(),
                                             pixels * channels_, program_.steps.empty(), is_last},
                                            choices_);
    if (blend == RowBlend::accumulation) return add_accumulation();
    const DType stored = program_.output.dtype;
    const bool stores = is_last && current_ == sum() && kernels_.blend[sum()][stored] != nullptr;
    Step step{.name = "blend rows", .to = stores ? stored : sum()};
    step.kernel = kernels_.blend[current_][step.to];
    if (blend == RowBlend::a_few_outputs) {
      step = {.name = "blend rows, a few at once",
              .kernel = kernels_.overlapping_blend[current_],
              .to = sum(),
              .loose = true};
      program_.column_block = std::max(program_.column_block, kOverlappingRows);
    }
    add_blend(step, 0.8);
  }

  void add_row_blend(bool columns_follow) {
    if (!pillow_ && !has_shorts_) return add_float_blend(columns_follow);
    const Band& band = *program_.y.band;
    program_.y.packed = pillow_ ? pack_pillow(band) : pack_shorts(band, kShortWeightBits);
    add_blend({.name = "blend rows in fixed point",
               .kernel = pillow_ ? kernels_.pillow_blend : kernels_.blend_shorts_to_bytes,
               .to = DType::u8},
              0.4);
  }

  void add_blend(const Step& step, double cycles_per_tap) {
    program_.ring_steps = static_cast<int>(program_.steps.size());
    rows_ = program_.y.out_size;
    add(step, cycles_per_tap * (1 + program_.y.band->mean_taps()));
  }

  void add_ending() {
    const DType stored = program_.output.dtype;
    has_output_columns_ = true;
    if (current_ != stored) {
      convert_to(sum());
      convert_to(stored);
    } else if (program_.steps.empty() || program_.steps.back().loose) {
      add({.name = "copy", .kernel = kernels_.copy_rows, .to = stored}, 1);
      program_.ends_with_copy = true;
    }
    add({.name = "scatter", .kernel = kernels_.scatter, .to = stored}, 0);
  }

  void fill_job() {
    if (program_.x.band) program_.x_view = program_.x.packed.view(*program_.x.band);
    if (program_.y.band) program_.y_view = program_.y.packed.view(*program_.y.band);
    store_element(options_.fill, program_.fill.data(), program_.problem.input.dtype);
    if (affine_) {
      const auto repeat = sum() == DType::f64 ? repeat_channels<double> : repeat_channels<float>;
      const int64_t count = channels_ * kernels_.vector_bytes / size_of(sum());
      program_.gain = repeat(options_.gain, 1, count);
      program_.offset = repeat(options_.offset, 0, count);
    }
    RowJob& job = program_.job;
    job.channels = channels_;
    job.x = &program_.x_view;
    job.scattered.fill = program_.fill.data();
    job.colour.full_scale = full_scale(program_.input.dtype);
    job.colour.alpha = options_.alpha;
    job.colour.linear_light = options_.linear_light;
    job.colour.gain = program_.gain.data();
    job.colour.offset = program_.offset.data();
  }

  ResizeProgram& program_;
  const ResizeOptions& options_;
  const Choices& choices_;
  const ResizeKernels& kernels_;
  int64_t channels_;
  bool filters_planes_;
  bool affine_;
  bool decodes_;
  bool pillow_;

  // The rows at the end of the chain so far.
  DType current_;
  bool before_planes_;
  int64_t rows_;
  bool has_output_columns_ = false;
  bool has_shorts_ = false;
};

}  // namespace

bool is_gapless(PixelStrides strides, int64_t pixels, int64_t channels, DType dtype) {
  return (pixels <= 1 || strides.pixel == channels * size_of(dtype)) &&
         (channels == 1 || strides.channel == size_of(dtype));
}

void choose_steps(ResizeProgram& program, const ResizeOptions& options, Direction direction,
                  const Choices& choices) {
  ChainBuilder(program, options, direction, choices).build();
}

}  // namespace bandloom::detail
