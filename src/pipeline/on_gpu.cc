#include "pipeline/on_gpu.h"

#include <algorithm>
#include <deque>
#include <limits>

#include "cpu/shuffle/views.h"
#include "cuda/elementwise.h"
#include "cuda/resize/resize.h"
#include "pipeline/damage.h"
#include "pipeline/model_rows.h"
#include "pipeline/recipe.h"
#include "pipeline/resized_rows.h"
#include "pipeline/spread_colours.h"

namespace bandloom::pipeline {
namespace {

// Enough of the output that its launches fill a GPU and that little is computed twice.
constexpr int64_t kGpuSlabBytes = 16 << 20;

/// The programs for a picture's colours, and for its alpha.
class GpuModel {
 public:
  GpuModel(const PictureModel& model, const PictureShape& input, const PictureShape& result,
           UpscaleEdge edge, const gpu::Gpu& gpu)
      : is_bgr_(model.is_bgr()) {
    Job job{{input.size, result.colours(), input.dtype},
            result.size,
            result.dtype == DType::u8 ? DType::u8 : DType::f32};
    job.edge = edge;
    parts_.push_back({model.gpu_program_for(job, gpu), {0, result.colours()}});
    if (!result.has_alpha()) return;
    job.input.channels = 1;
    job.is_alpha = true;
    parts_.push_back({model.gpu_program_for(job, gpu), {result.colours(), result.channels}});
  }

  Range input_rows(Range rows) const {
    Range all;
    for (const Part& part : parts_) all = detail::hull(all, part.program->input_rows(rows));
    return all;
  }

  /// The views are on the GPU, and hold just `input_rows(rows)` and `rows`.
  void queue(gpu::Call& call, const ConstView& input, const View& output, Range rows) const {
    const PictureShape shape = PictureShape::of(output.layout);
    const bool converts = shape.dtype != DType::u8 && shape.dtype != DType::f32;
    const View made =
        converts ? new_picture(call, {shape.size, shape.channels, DType::f32}) : output;
    const int64_t first = input_rows(rows).begin;
    for (const auto& [program, channels] : parts_) {
      if (program->size_rules) program->size_rules->warn(program->model_shapes);
      const Range own = program->input_rows(rows);
      const bool reverses = is_bgr_ && channels.begin == 0;
      program->queue_rows(
          call, as_planes(rows_of(input, {own.begin - first, own.end - first}), channels, reverses),
          as_planes(made, channels, reverses), rows);
    }
    if (converts) convert_on_gpu(call, made, output);
  }

  static View new_picture(gpu::Call& call, const PictureShape& shape) {
    const Layout layout = shape.layout(shape.size.height);
    return {call.scratch(layout.byte_count()), layout};
  }

  static void resize_on_gpu(gpu::Call& call, const ConstView& from, const View& to,
                            const ResizeOptions& options) {
    call.run(
        cached_resize(call.gpu(), {from.layout, to.layout, options, detail::Direction::forward},
                      from.data, to.data)
            ->program,
        from.data, to.data);
  }

  static void convert_on_gpu(gpu::Call& call, const ConstView& from, const View& to) {
    resize_on_gpu(call, from, to, conversion(PictureShape::of(from.layout), to.layout.dtype, 0));
  }

 private:
  struct Part {
    std::shared_ptr<const graph::GpuProgram> program;
    Range channels;
  };

  bool is_bgr_;
  std::vector<Part> parts_;
};

// The arithmetic of `with_spread_colours`.
View spread_colours_on_gpu(gpu::Call& call, const ConstView& picture) {
  using enum gpu::Step;
  const PictureShape shape = PictureShape::of(picture.layout);
  const View near = GpuModel::new_picture(call, shape);
  const View result = GpuModel::new_picture(call, shape);
  const View kept = GpuModel::new_picture(call, {shape.size, 1, DType::f32});
  GpuModel::resize_on_gpu(call, picture, near, gaussian(shape, kSpreadSigma, 0));
  const auto part = [&](const auto& view, Range channels) {
    return view.slice({{0, shape.size.height}, {0, shape.size.width}, channels});
  };
  const Range colours{0, shape.colours()};
  const Range alpha{shape.colours(), shape.channels};
  const ConstView opacity = part(picture, alpha);
  queue_pointwise(call, kept,
                  std::array<gpu::Link, 8>{{{take, part(near, alpha)},
                                            {subtract, opacity},
                                            {max, {}, 0},
                                            {multiply, {}, kSpreadTrust},
                                            {add, opacity},
                                            {max, {}, std::numeric_limits<float>::min()},
                                            {divide_into, opacity},
                                            {max, {}, 0}}});
  queue_pointwise(call, part(result, colours),
                  std::array<gpu::Link, 4>{{{take, part(picture, colours)},
                                            {subtract, part(near, colours)},
                                            {multiply, kept},
                                            {add, part(near, colours)}}});
  queue_pointwise(call, part(result, alpha), std::array{gpu::Link{take, opacity}});
  return result;
}

double strength_on_gpu(gpu::Call& call, const ConstView& picture) {
  const View gapless = GpuModel::new_picture(call, PictureShape::of(picture.layout));
  GpuModel::convert_on_gpu(call, picture, gapless);
  const Buffer copy(gapless.layout.byte_count());
  call.gpu().check(call.gpu().device().copy(copy.data(), gapless.data, copy.size(), call.stream()),
                   "copy a picture from it");
  call.gpu().check(call.gpu().device().wait(call.stream()), "finish its work");
  return restore_strength({copy.data(), gapless.layout});
}

class GpuRows final : public RowSource {
 public:
  GpuRows(Source source, const PictureModel& model, const PictureShape& result, UpscaleEdge edge,
          const gpu::Gpu& gpu)
      : input_(std::move(source)), model_(model, input_.shape(), result, edge, gpu), gpu_(gpu) {
    shape = result;
    const int64_t height = shape.size.height;
    // A model that looks at the whole picture would do so for every slab.
    const bool reads_all =
        model_.input_rows({height / 2, height / 2 + 1}).size() == input_.shape().size.height;
    slab_rows_ =
        reads_all
            ? height
            : detail::ceil_div(height, detail::ceil_div(height * shape.row_bytes(), kGpuSlabBytes));
  }

  int64_t slab_rows() const override { return slab_rows_; }

  void read(const View& rows) override {
    // A later model asks for its margins too, so not for whole slabs.
    for (int64_t done = 0; done < rows.layout.shape[0];) {
      while (queued_.size() < 2 && next_ < shape.size.height) queue_slab();
      Slab& slab = queued_.front();
      if (slab.given == 0) slab.call.finish();
      const int64_t held = slab.rows.layout.shape[0];
      const int64_t count = std::min(rows.layout.shape[0] - done, held - slab.given);
      detail::copy_view(rows_of(slab.rows, {slab.given, slab.given + count}),
                        rows_of(rows, {done, done + count}));
      done += count;
      slab.given += count;
      if (slab.given == held) queued_.pop_front();
    }
    if (queued_.empty()) input_.finish();
  }

 private:
  struct Slab {
    Slab(const gpu::Gpu& gpu, int stream) : call(gpu, stream) {}

    View rows;
    int64_t given = 0;
    gpu::Call call;
  };

  void queue_slab() {
    const auto turn = static_cast<int>(next_ / slab_rows_ % 2);
    const Range wanted{next_, std::min(next_ + slab_rows_, shape.size.height)};
    next_ = wanted.end;
    const ConstView input = input_.at(model_.input_rows(wanted));
    Slab& slab = queued_.emplace_back(gpu_, turn);
    slab.rows = results_.at(turn).rows(shape, wanted.size());
    model_.queue(slab.call, slab.call.read(input), slab.call.write(slab.rows), wanted);
  }

  Window input_;
  GpuModel model_;
  const gpu::Gpu& gpu_;
  int64_t slab_rows_ = 0;
  int64_t next_ = 0;
  std::array<RowBuffer, 2> results_;
  std::deque<Slab> queued_;
};

}  // namespace

void upscale_on_gpu(gpu::Call& call, const Upscaler& upscaler, const ConstView& image,
                    const View& output, const UpscaleOptions& options) {
  check_pictures(upscaler, image, output, options);
  gpu::check_aligned(image.layout, image.data, "image");
  gpu::check_aligned(output.layout, output.data, "out");
  ConstView picture = call.read(with_channel_axis(image));
  const View result = call.write(with_channel_axis(output));
  PictureShape shape = PictureShape::of(picture.layout);
  const PictureShape wanted = PictureShape::of(result.layout);
  const Recipe recipe(upscaler, options, shape, wanted.size,
                      options.restore == kAutoRestore
                          ? std::optional(strength_on_gpu(call, picture))
                          : std::nullopt);
  if (recipe.model == nullptr) return GpuModel::convert_on_gpu(call, picture, result);
  if (recipe.model->tile_for(shape.size) != shape.size) {
    detail::fail<UnsupportedError>(
        "the model keeps its declared size, and a picture on a GPU is not cut into tiles");
  }

  const auto replace = [&](DType dtype, const auto& make) {
    const View next = GpuModel::new_picture(call, {shape.size, shape.channels, dtype});
    make(next);
    picture = next;
    shape.dtype = dtype;
  };
  const auto run_model = [&](const PictureModel& model, UpscaleEdge edge, const View& to) {
    const PictureShape made = PictureShape::of(to.layout);
    const GpuModel programs(model, shape, made, edge, call.gpu());
    const Range rows{0, made.size.height};
    programs.queue(call, rows_of(picture, programs.input_rows(rows)), to, rows);
  };
  if (shape.dtype != recipe.input_type)
    replace(recipe.input_type,
            [&](const View& to) { GpuModel::convert_on_gpu(call, picture, to); });
  if (options.denoise > 0) {
    replace(DType::f32, [&](const View& to) {
      GpuModel::resize_on_gpu(call, picture, to, gaussian(shape, options.denoise, 0));
    });
  }
  if (shape.has_alpha()) picture = spread_colours_on_gpu(call, picture);
  if (recipe.cleaner != nullptr)
    replace(DType::f32, [&](const View& to) { run_model(*recipe.cleaner, UpscaleEdge::none, to); });
  run_model(*recipe.model, options.edge, result);
}

Source gpu_rows(Source source, const PictureModel& model, const PictureShape& result,
                UpscaleEdge edge, const gpu::Gpu& gpu) {
  return std::make_unique<GpuRows>(std::move(source), model, result, edge, gpu);
}

}  // namespace bandloom::pipeline
