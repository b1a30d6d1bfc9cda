// Builds the chain of kernels that a row flows through.
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/element.h"
#include "core/memory_limit.h"
#include "cpu/resize/byte_passes.h"
#include "cpu/resize/column_kernel.h"
#include "cpu/resize/program.h"

namespace bandloom::detail {
namespace {

// A longer running sum in f32 drifts by more than the tolerance.
constexpr int64_t kMaxSingleTaps = 4096;
// Each tap of the 16-bit blend rounds by 1/64 of a level.
constexpr int64_t kMaxShortTaps = 8;
constexpr int64_t kOverlappingRows = 4;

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
    int64_t taps = program_.max_plane_taps;
    for (const Axis* axis : {&program_.x, &program_.y}) {
      if (axis->band) taps = std::max(taps, axis->band->max_taps);
    }
    const bool wide = program_.input.dtype == DType::f64 || program_.output.dtype == DType::f64;
    program_.sum = wide || taps > kMaxSingleTaps ? DType::f64 : DType::f32;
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

  std::optional<ColumnKernel> try_shorts(const ColumnProblem& problem) const {
    const bool bytes_to_bytes = current_ == DType::u8 && program_.output.dtype == DType::u8;
    if (!bytes_to_bytes || affine_ || !program_.blends_rows || !program_.columns_first ||
        !suits_shorts(problem.band) || !suits_shorts(*program_.y.band)) {
      return {};
    }
    return short_columns(problem);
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
        !program_.blends_rows || (x.band && program_.columns_first)) {
      return {};
    }
    return choose_byte_passes(kernels_, *program_.y.band, x.band ? &*x.band : nullptr, channels_,
                              ends_in_bytes);
  }

  void add_byte_passes(BytePasses passes) {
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

  ColumnProblem column_problem() const {
    return {kernels_, *program_.x.band, channels_, std::max<int64_t>(rows_, 1), current_};
  }

  bool add_bilinear() {
    std::optional<ColumnKernel> chosen = bilinear_columns(column_problem());
    if (!chosen || !choices_.flag("both axes at once", !is_large())) return false;
    charge_rows(chosen->cycles);
    program_.column_block = chosen->block;
    program_.x.packed = std::move(chosen->packed);
    program_.y.packed = pack_floats(*program_.y.band, sum());
    has_output_columns_ = true;
    add_blend({.name = chosen->name, .kernel = chosen->kernel, .to = current_}, 0.5);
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
    add_blend({.name = "four corners at once, vectors across channels",
               .kernel = kernels_.corners[current_],
               .to = current_},
              1);
  }

  void add_passes() {
    if (is_bilinear()) {
      if (suits_corners()) return add_corners();
      if (add_bilinear()) return;
    }
    if (auto passes = try_byte_passes()) return add_byte_passes(std::move(*passes));
    const bool columns_first = program_.columns_first || !program_.blends_rows;
    if (program_.x.band && columns_first) add_columns();
    if (program_.blends_rows) add_row_blend(program_.x.band && !columns_first);
    if (program_.x.band && !columns_first) add_columns();
  }

  bool suits_overlapping_blend(bool is_last) const {
    const Band& band = *program_.y.band;
    if (sum() != DType::f32 || kernels_.overlapping_blend[current_] == nullptr ||
        band.max_taps < 3 || std::ranges::min(band.taps, {}, &Taps::count).count == 0) {
      return false;
    }
    // It pays once three outputs share a row. As the last step it needs a closing copy.
    constexpr int64_t kLeastElements = 128;
    const double sharing = band.mean_taps() * static_cast<double>(band.out_size()) /
                           static_cast<double>(band.position_count());
    const int64_t pixels = has_output_columns_ ? program_.x.out_size : program_.x.in_size;
    return choices_.flag("several rows at once", sharing > 2.9 &&
                                                     band.max_taps >= (is_last ? 12 : 6) &&
                                                     pixels * channels_ >= kLeastElements);
  }

  void add_row_blend(bool columns_follow) {
    const Band& band = *program_.y.band;
    PackedBand& packed = program_.y.packed;
    const DType stored = program_.output.dtype;
    Step step{.name = "blend rows in fixed point", .to = DType::u8};
    double cycles_per_tap = 0.4;
    if (pillow_) {
      step.kernel = kernels_.pillow_blend;
      packed = pack_pillow(band);
    } else if (has_shorts_) {
      step.kernel = kernels_.blend_shorts_to_bytes;
      packed = pack_shorts(band, kShortWeightBits);
    } else {
      if (kernels_.blend[current_][sum()] == nullptr) convert_to(sum());
      const bool is_last = !columns_follow && !decodes_ && !affine_;
      const bool stores = is_last && current_ == sum() && kernels_.blend[sum()][stored] != nullptr;
      step = {.name = "blend rows", .to = stores ? stored : sum()};
      step.kernel = kernels_.blend[current_][step.to];
      if (suits_overlapping_blend(is_last)) {
        step = {.name = "blend rows, a few at once",
                .kernel = kernels_.overlapping_blend[current_],
                .to = sum(),
                .loose = true};
        program_.column_block = std::max(program_.column_block, kOverlappingRows);
      }
      packed = pack_floats(band, sum());
      cycles_per_tap = 0.8;
    }
    add_blend(step, cycles_per_tap);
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
