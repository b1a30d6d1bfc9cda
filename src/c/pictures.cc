// Resize, preprocessing and pixel shuffle in C.
#include "c/boundary.h"

using namespace bandloom;
using namespace bandloom::c;

namespace {

template <class Shuffle>
bandloom_status shuffle_by(const Shuffle& shuffle, const DLTensor* input, const DLTensor* output,
                           int64_t factor, const bandloom_pixel_shuffle_options* options) {
  return guarded([&] {
    const auto given = options_of(options);
    ShuffleOptions chosen{.factor = factor, .max_workers = given.max_workers};
    parse_into(chosen.order, given.order, "order");
    shuffle(view_of(input, "input"), view_of(output, "output"), chosen);
  });
}

}  // namespace

bandloom_status bandloom_resize(const DLTensor* input, const DLTensor* output,
                                const bandloom_resize_options* options) {
  return guarded([&] {
    const View from = view_of(input, "input");
    const View to = view_of(output, "output");
    const int rank = from.layout.rank();
    if (rank == 0 || to.layout.rank() != rank) {
      detail::fail("input has shape ", from.layout.shape, " and output ", to.layout.shape,
                   "; they must have the same number of axes, and at least one");
    }
    const auto given = options_of(options);
    ResizeOptions chosen{.antialias = given.no_antialias == 0,
                         .fill = given.fill,
                         .alpha = given.alpha != 0,
                         .linear_light = given.linear_light != 0,
                         .max_workers = given.max_workers};
    if (chosen.alpha || chosen.linear_light) chosen.channel_axis = rank - 1;
    for (size_t i = 0; i < given.axis_count; ++i)
      chosen.axes.push_back((&present(given.axes, "axes"))[i]);
    for (int axis = 0; axis < rank && given.axis_count == 0; ++axis) {
      if (from.layout.shape[axis] != to.layout.shape[axis]) chosen.axes.push_back(axis);
    }
    const bool only_copies = chosen.axes.empty();
    if (only_copies) chosen.axes.push_back(0);
    for (const int64_t axis : chosen.axes) {
      if (axis < -rank || axis >= rank)
        detail::fail("axes is ", chosen.axes, ", but the input has ", rank);
      chosen.size.push_back(to.layout.shape[(axis + rank) % rank]);
    }
    parse_into(chosen.filter, given.filter, "filter");
    parse_into(chosen.coordinates, given.coordinates, "coordinates");
    parse_into(chosen.edge, given.edge, "edge");
    parse_into(chosen.convention, given.convention, "convention");
    if (only_copies)
      chosen = {.size = chosen.size, .axes = chosen.axes, .max_workers = given.max_workers};
    resize(from, to, chosen);
  });
}

bandloom_status bandloom_preprocess(const DLTensor* images, size_t count, const DLTensor* batch,
                                    const bandloom_preprocess_options* options) {
  return guarded([&] {
    const auto views = views_of<ConstView>(images, count, "images");
    const View to = view_of(batch, "batch");
    const Dims& shape = to.layout.shape;
    if (shape.size() != 4) detail::fail("batch has shape ", shape, "; it must be (N, C, H, W)");
    const auto given = options_of(options);
    PreprocessOptions chosen{.shorter_side = given.shorter_side,
                             .letterbox = given.letterbox != 0,
                             .crop = ImageSize{shape[2], shape[3]},
                             .fill = {given.fill},
                             .max_workers = given.max_workers};
    if (given.shorter_side == 0) chosen.sizes = {*chosen.crop};
    parse_into(chosen.filter, given.filter, "filter");
    parse_into(chosen.like, given.like, "like");
    // A misshapen batch must not decide how many entries are read.
    detail::check_matches(to.layout, to.layout.dtype, preprocess_shape(views, chosen), "batch");
    if (given.mean != nullptr) chosen.mean.assign(given.mean, given.mean + shape[1]);
    if (given.std != nullptr) chosen.std.assign(given.std, given.std + shape[1]);
    preprocess(views, to, chosen);
  });
}

bandloom_status bandloom_pixel_shuffle(const DLTensor* input, const DLTensor* output,
                                       int64_t factor,
                                       const bandloom_pixel_shuffle_options* options) {
  return shuffle_by(pixel_shuffle, input, output, factor, options);
}

bandloom_status bandloom_pixel_unshuffle(const DLTensor* input, const DLTensor* output,
                                         int64_t factor,
                                         const bandloom_pixel_shuffle_options* options) {
  return shuffle_by(pixel_unshuffle, input, output, factor, options);
}
