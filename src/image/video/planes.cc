#include "image/video/planes.h"

#include <utility>

#include "pipeline/resized_rows.h"

namespace bandloom::image {
namespace {

View as_grey(View plane) {
  plane.layout =
      Layout::contiguous(plane.layout.dtype, {plane.layout.shape[0], plane.layout.shape[1], 1});
  return plane;
}

pipeline::Source scaled_by(pipeline::Source source, double gain, DType dtype, int threads) {
  const pipeline::Size size = source->shape.size;
  return pipeline::resized(std::move(source), size, dtype,
                           {.gain = {gain}, .max_workers = threads});
}

// The box is where the edges of the result's chroma lie in that of the input.
ResizeOptions chroma_resize(const Y4mHeader& before, const Y4mHeader& after, int threads) {
  const pipeline::Size chroma = after.chroma_size();
  ResizeOptions options{.size = {chroma.height, chroma.width},
                        .filter = Filter::cubic,
                        .edge = Edge::clamp,
                        .max_workers = threads};
  for (const int axis : {0, 1}) {
    const auto side = axis == 0 ? &pipeline::Size::height : &pipeline::Size::width;
    const double ratio =
        static_cast<double>(before.size.*side) / static_cast<double>(after.size.*side);
    const Subsampling sampling = before.subsampling.at(axis);
    const double begin = sampling.lead() * (1 - ratio) / static_cast<double>(sampling.factor);
    options.box.push_back({begin, begin + static_cast<double>(chroma.*side) * ratio});
  }
  return options;
}

}  // namespace

void transform_planes(const Transform& transform, const Y4mHeader& before, std::byte* frame,
                      const Y4mHeader& after, std::byte* result, int threads) {
  const bool is_deep = before.bits > 8;
  const double white = (1 << before.bits) - 1;
  pipeline::Source luma = pipeline::rows_in(as_grey(before.plane(frame, 0)));
  if (is_deep) luma = scaled_by(std::move(luma), 1 / white, DType::f32, threads);
  luma = transform.apply(std::move(luma),
                         {after.size, before.dtype(), is_deep ? DType::f32 : DType::u8, threads});
  if (is_deep) luma = scaled_by(std::move(luma), white, DType::u16, threads);
  pipeline::read_all(*luma, as_grey(after.plane(result, 0)));
  for (int i = 1; i < 3 && before.has_chroma; ++i) {
    resize(before.plane(frame, i), after.plane(result, i), chroma_resize(before, after, threads));
  }
  after.clamp_levels(result);
}

}  // namespace bandloom::image
