#include "image/video/frames.h"

#include <algorithm>
#include <utility>

#include "bandloom/resize.h"

namespace bandloom::image {
namespace {

// The weights of red and of blue in luma, in the order of `ColourMatrix`.
constexpr std::array<std::array<double, 2>, 3> kLumaWeights{
    {{0.299, 0.114}, {0.2126, 0.0722}, {0.2627, 0.0593}}};

// Between a stored plane and one at the size of luma. The box is where the result's edges lie.
ResizeOptions plane_resize(const Y4mHeader& header, int index, bool to_stored) {
  const pipeline::Size chroma = header.chroma_size();
  const Dims full{header.size.height, header.size.width};
  const Dims stored = index == 0 ? full : Dims{chroma.height, chroma.width};
  ResizeOptions options{
      .size = to_stored ? stored : full, .filter = Filter::cubic, .edge = Edge::clamp};
  for (const int axis : {0, 1}) {
    const Subsampling sampling = index == 0 ? Subsampling{} : header.subsampling.at(axis);
    const auto factor = static_cast<double>(sampling.factor);
    const double lead = sampling.lead();
    options.box.push_back(
        to_stored ? Interval{-lead, factor * static_cast<double>(stored[axis]) - lead}
                  : Interval{lead / factor, (static_cast<double>(full[axis]) + lead) / factor});
  }
  return options;
}

}  // namespace

FrameColours::FrameColours(Y4mHeader header, ColourMatrix matrix, bool is_full_range)
    : header_(std::move(header)),
      planes_(3 * sizeof(float) * static_cast<size_t>(header_.size.pixels())),
      kernels_(colour_kernels(active_isa())) {
  const auto [red, blue] = kLumaWeights.at(static_cast<size_t>(matrix));
  const double green = 1 - red - blue;
  const double step = 1 << (header_.bits - 8);
  const double all = 256 * step - 1;
  const std::array offsets{is_full_range ? 0 : 16 * step, 128 * step, 128 * step};
  const std::array spans{is_full_range ? all : 219 * step, is_full_range ? all : 224 * step,
                         is_full_range ? all : 224 * step};
  // Between RGB, and luma from 0 to 1 with chroma from -0.5 to 0.5.
  const double to_blue = 2 * (1 - blue);
  const double to_red = 2 * (1 - red);
  const std::array<std::array<double, 3>, 3> forward{{{red, green, blue},
                                                      {-red / to_blue, -green / to_blue, 0.5},
                                                      {0.5, -green / to_red, -blue / to_red}}};
  const std::array<std::array<double, 3>, 3> backward{
      {{1, 0, to_red}, {1, -blue * to_blue / green, -red * to_red / green}, {1, to_blue, 0}}};
  for (size_t i = 0; i < 3; ++i) {
    from_rgb_[i][3] = static_cast<float>(offsets[i]);
    for (size_t j = 0; j < 3; ++j) {
      from_rgb_[i][j] = static_cast<float>(forward[i][j] * spans[i]);
      to_rgb_[i][j] = static_cast<float>(backward[i][j] / spans[j]);
      to_rgb_[i][3] -= static_cast<float>(backward[i][j] / spans[j] * offsets[j]);
    }
  }
  if (header_.has_chroma) return;
  std::fill_n(planes_from(0)[1], 2 * header_.size.height * header_.size.width, from_rgb_[1][3]);
}

Planes FrameColours::planes_from(int64_t row) const {
  const int64_t count = header_.size.height * header_.size.width;
  float* const first = reinterpret_cast<float*>(planes_.data()) + row * header_.size.width;
  return {first, first + count, first + 2 * count};
}

View FrameColours::plane(int index) const {
  return {planes_from(0).at(index),
          Layout::contiguous(DType::f32, {header_.size.height, header_.size.width})};
}

ConstView FrameColours::to_rgb(std::byte* frame) {
  for (int i = 0; i < (header_.has_chroma ? 3 : 1); ++i) {
    resize(header_.plane(frame, i), plane(i), plane_resize(header_, i, false));
  }
  const View rgb = rgb_.rows({header_.size, 3, DType::f32}, header_.size.height);
  kernels_.to_pixels(to_rgb_, planes_from(0), header_.size.height * header_.size.width,
                     static_cast<float*>(rgb.data));
  return rgb;
}

void FrameColours::from_rgb(pipeline::RowSource& rgb, std::byte* frame) {
  const auto [height, width] = header_.size;
  const int64_t step = rgb.slab_rows();
  for (int64_t y = 0; y < height; y += step) {
    const int64_t count = std::min(step, height - y);
    const View slab = rgb_.rows(rgb.shape, count);
    rgb.read(slab);
    kernels_.to_planes(from_rgb_, static_cast<const float*>(slab.data), count * width,
                       planes_from(y));
  }
  for (int i = 0; i < (header_.has_chroma ? 3 : 1); ++i) {
    resize(plane(i), header_.plane(frame, i), plane_resize(header_, i, true));
  }
  header_.clamp_levels(frame);
}

}  // namespace bandloom::image
