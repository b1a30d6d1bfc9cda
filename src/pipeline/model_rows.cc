#include "pipeline/model_rows.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/arithmetic.h"
#include "core/element.h"
#include "core/scratch.h"
#include "cpu/shuffle/views.h"
#include "graph/slab.h"
#include "pipeline/on_gpu.h"
#include "pipeline/resized_rows.h"

namespace bandloom::pipeline {
namespace {

using detail::ceil_div;

// A slab this many times the rows that it shares with its neighbours repeats about 5% of the work.
constexpr int64_t kRowsPerSharedRow = 10;
// Beyond this, slabs get lower even though more work is repeated.
constexpr size_t kMostWorkspace = 1 << 30;

void run_slab(const graph::Slab& slab, const ConstView& input, const View& output) {
  slab.program.run({&input, 1}, {&output, 1}, detail::Scratch(slab.program.workspace_size()).span(),
                   default_executor());
}

class ModelRows final : public RowSource {
 public:
  ModelRows(Source source, const PictureModel& model, const PictureShape& result,
            const UpscaleOptions& options, int64_t slab_bytes)
      : input_(std::move(source)),
        made_{result.size, result.channels, result.dtype == DType::u8 ? DType::u8 : DType::f32},
        is_bgr_(model.is_bgr()),
        max_workers_(options.max_workers) {
    shape = result;
    Job job{{input_.shape().size, shape.colours(), input_.shape().dtype}, shape.size, made_.dtype};
    job.edge = options.edge;
    colours_ = model.program_for(job, max_workers_);
    slab_rows_ = rows_per_slab(*colours_, slab_bytes);
    if (!shape.has_alpha()) return;
    job.input.channels = 1;
    job.is_alpha = true;
    alpha_ = model.program_for(job, max_workers_);
    slab_rows_ = std::max(slab_rows_, rows_per_slab(*alpha_, slab_bytes));
  }

  int64_t slab_rows() const override { return slab_rows_; }

  void read(const View& rows) override {
    const int64_t count = rows.layout.shape[0];
    const Range wanted{std::exchange(next_, next_ + count), next_};
    const graph::Slab colours = graph::slab_of(*colours_, wanted);
    const graph::Slab alpha = alpha_ ? graph::slab_of(*alpha_, wanted) : graph::Slab{};
    input_.at(detail::hull(colours.input_rows, alpha.input_rows));

    const View made = made_.dtype == shape.dtype ? rows : floats_.rows(made_, count);
    const Range first{0, shape.colours()};
    run_slab(colours, as_planes(input_.at(colours.input_rows), first, is_bgr_),
             as_planes(made, first, is_bgr_));
    if (alpha_) make_alpha(alpha, made);
    if (made_.dtype != shape.dtype) convert(made, rows, max_workers_);
    if (next_ == shape.size.height) input_.finish();
  }

 private:
  int64_t rows_per_slab(const graph::Program& program, int64_t slab_bytes) const {
    const int64_t height = shape.size.height;
    const int64_t input_height = input_.shape().size.height;
    int64_t rows = std::max<int64_t>(slab_bytes / made_.row_bytes(), 1);
    const auto middle = [&](int64_t count) {
      return graph::slab_of(program, {(height - count) / 2, (height - count) / 2 + count});
    };
    if (rows >= height && program.workspace_size() <= kMostWorkspace) return height;
    const graph::Slab thinnest = middle(1);
    if (thinnest.input_rows.size() == input_height || thinnest.output_rows.size() > 1)
      return height;
    const int64_t shared = ceil_div(thinnest.input_rows.size() * height, input_height);
    rows = std::min(std::max(rows, kRowsPerSharedRow * shared), height);
    while (rows > shared && middle(rows).program.workspace_size() > kMostWorkspace) rows /= 2;
    return ceil_div(height, ceil_div(height, rows));
  }

  // Most pictures with an alpha channel make no use of it, and the model is then spared.
  void make_alpha(const graph::Slab& slab, const View& made) {
    const Range last{shape.channels - 1, shape.channels};
    const ConstView input = input_.at(slab.input_rows);
    const View output = as_planes(made, last, false);
    if (!is_opaque(input)) return run_slab(slab, as_planes(input, last, false), output);
    float opaque = 0;
    detail::store_element(detail::full_scale(made_.dtype), &opaque, made_.dtype);
    detail::copy_view({&opaque, {made_.dtype, output.layout.shape, Dims(4)}}, output);
  }

  Window input_;
  PictureShape made_;  ///< by the programs
  bool is_bgr_;
  int max_workers_;
  std::shared_ptr<const graph::Program> colours_;
  std::shared_ptr<const graph::Program> alpha_;
  int64_t slab_rows_ = 0;
  RowBuffer floats_;
  int64_t next_ = 0;
};

}  // namespace

Source model_rows(Source source, const PictureModel& model, const PictureShape& result,
                  const UpscaleOptions& options, int64_t slab_bytes) {
  if (options.cuda_device) {
    return gpu_rows(std::move(source), model, result, options.edge,
                    gpu::Library::standard().gpu(*options.cuda_device));
  }
  return std::make_unique<ModelRows>(std::move(source), model, result, options, slab_bytes);
}

}  // namespace bandloom::pipeline
