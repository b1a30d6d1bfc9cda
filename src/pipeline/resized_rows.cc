#include "pipeline/resized_rows.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/element.h"
#include "core/scratch.h"

namespace bandloom::pipeline {
namespace {

// Each slab filters a few rows of its neighbours' again.
constexpr int64_t kLeastSlabRows = 32;

ResizeOptions for_picture(ResizeOptions options, Size size) {
  options.size = {size.height, size.width};
  options.axes = {0, 1};
  options.channel_axis = 2;
  return options;
}

class ResizedRows final : public RowSource {
 public:
  ResizedRows(Source source, const PictureShape& result, const ResizeOptions& options)
      : input_(std::move(source)),
        plan_(input_.layout(), result.layout(result.size.height), options) {
    shape = result;
  }

  void read(const View& rows) override {
    const int64_t first = std::exchange(next_, next_ + rows.layout.shape[0]);
    const Region region{{first, next_}, {0, shape.size.width}, {0, shape.channels}};
    const Region needed = plan_.input_region(region);
    const ConstView input =
        input_.at(needed[0]).slice({{0, needed[0].size()}, needed[1], needed[2]});
    plan_.run_region(region, input, rows, detail::Scratch(plan_.workspace_size()).span());
    if (next_ == shape.size.height) input_.finish();
  }

  int64_t slab_rows() const override {
    const PictureShape& input = input_.shape();
    const int64_t input_bytes = input.row_bytes() * input.size.height / shape.size.height;
    return std::max(kSlabBytes / std::max(shape.row_bytes(), input_bytes), kLeastSlabRows);
  }

 private:
  Window input_;
  ResizePlan plan_;
  int64_t next_ = 0;
};

}  // namespace

Source resized(Source source, Size size, DType dtype, ResizeOptions options) {
  const PictureShape result{size, source->shape.channels, dtype};
  return std::make_unique<ResizedRows>(std::move(source), result,
                                       for_picture(std::move(options), size));
}

ResizeOptions conversion(const PictureShape& from, DType to, int max_workers) {
  const double gain = detail::full_scale(to) / detail::full_scale(from.dtype);
  return for_picture({.gain = std::vector(from.channels, gain), .max_workers = max_workers},
                     from.size);
}

Source converted(Source source, DType dtype, int max_workers) {
  const PictureShape shape = source->shape;
  if (shape.dtype == dtype) return source;
  return resized(std::move(source), shape.size, dtype, conversion(shape, dtype, max_workers));
}

void convert(const ConstView& from, const View& to, int max_workers) {
  resize(from, to, conversion(PictureShape::of(from.layout), to.layout.dtype, max_workers));
}

ResizeOptions gaussian(const PictureShape& shape, double sigma, int max_workers) {
  return for_picture({.filter = Filter::gaussian,
                      .sigma = sigma,
                      .edge = Edge::reflect,
                      .alpha = shape.has_alpha(),
                      .max_workers = max_workers},
                     shape.size);
}

}  // namespace bandloom::pipeline
