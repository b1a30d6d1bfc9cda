#include "calibration.h"

#include <algorithm>
#include <cmath>
#include <iostream>

#include "core/arithmetic.h"
#include "core/checks.h"
#include "core/element.h"
#include "core/memory_limit.h"
#include "cpu/shuffle/views.h"
#include "image/picture_file.h"

namespace bandloom::cli {
namespace {

namespace fs = std::filesystem;
using detail::fail;

constexpr int64_t kCrops = 64;
constexpr int64_t kCropSide = 128;
// Models that shrink their input often need such a multiple.
constexpr int64_t kSideUnit = 16;

std::vector<fs::path> files_in(const fs::path& folder) {
  if (!fs::is_directory(folder)) fail(detail::in_quotes(folder.string()), " is not a folder");
  std::vector<fs::path> files;
  for (const auto& entry :
       fs::recursive_directory_iterator(folder, fs::directory_options::skip_permission_denied)) {
    if (entry.is_regular_file() && !entry.path().filename().string().starts_with('.'))
      files.push_back(entry);
  }
  std::ranges::sort(files);
  return files;
}

// `place` is from 0 to 1 on each axis. A picture that is smaller than a fixed input repeats.
graph::ConstantPtr crop(const ConstView& picture, std::array<double, 2> place, const Port& input,
                        const PixelConvention& convention) {
  const auto& [dtype, size, strides] = picture.layout;
  const bool is_planar = input.channel_axis == 1;
  Dims shape = detail::permuted({DType::u8, *input.shape, *input.shape},
                                is_planar ? Dims{2, 3, 1} : Dims{1, 2, 3})
                   .shape;
  std::array<int64_t, 2> origin{};
  for (const int axis : {0, 1}) {
    if (shape[axis] == kAnySize)
      shape[axis] = std::clamp(size[axis] / kSideUnit * kSideUnit, kSideUnit, kCropSide);
    origin[axis] = std::lround(place[axis] *
                               static_cast<double>(std::max<int64_t>(size[axis] - shape[axis], 0)));
  }
  const double white =
      detail::is_integer(input.dtype) ? detail::full_scale(input.dtype) : convention.max_value;
  check_fits_in_memory(16.0 * kCrops * static_cast<double>(shape[0] * shape[1] * shape[2]),
                       "the calibration");
  std::vector<double> values(shape[0] * shape[1] * shape[2]);
  for (int64_t at = 0; at < shape[0] * shape[1]; ++at) {
    const auto* const pixel = static_cast<const std::byte*>(picture.data) +
                              (origin[0] + at / shape[1]) % size[0] * strides[0] +
                              (origin[1] + at % shape[1]) % size[1] * strides[1];
    const auto colour = [&](int64_t channel) {
      return detail::load_element(pixel + (size[2] < 3 ? 0 : channel) * strides[2], dtype);
    };
    for (int64_t c = 0; c < shape[2]; ++c) {
      const double level =
          shape[2] == 1 ? std::round(0.299 * colour(0) + 0.587 * colour(1) + 0.114 * colour(2))
                        : colour(convention.bgr ? 2 - c : c);
      values[is_planar ? c * shape[0] * shape[1] + at : at * shape[2] + c] =
          level * white / detail::full_scale(dtype);
    }
  }
  return graph::make_constant(
      input.dtype,
      is_planar ? Dims{1, shape[2], shape[0], shape[1]} : Dims{1, shape[0], shape[1], shape[2]},
      values);
}

}  // namespace

std::vector<graph::ConstantPtr> calibration_crops(const fs::path& folder, const Port& input,
                                                  const PixelConvention& convention) {
  const int64_t channels = input.channel_axis ? (*input.shape)[*input.channel_axis] : 0;
  if (channels != 1 && channels != 3) {
    fail("the model does not take pictures of 1 or 3 channels; use bandloom.quantize in Python");
  }
  const std::vector<fs::path> files = files_in(folder);
  const int64_t used = std::min(std::ssize(files), kCrops);
  std::vector<graph::ConstantPtr> crops;
  for (int64_t i = 0; i < used; ++i) {
    try {
      image::PictureFile file{image::Input(files[i * files.size() / used])};
      const ConstView picture = file.load();
      const auto [height, width] = file.shape.size;
      const int64_t room = detail::ceil_div(height * width, kCropSide * kCropSide);
      for (int64_t j = 0; j < std::min(kCrops / used, room); ++j) {
        // Steps by the powers of the plastic number cover a square evenly.
        const auto step = static_cast<double>(j);
        crops.push_back(crop(
            picture, {std::fmod(0.5 + 0.7548777 * step, 1), std::fmod(0.5 + 0.5698403 * step, 1)},
            input, convention));
      }
    } catch (const Error& error) {
      std::cerr << "bandloom: " << error.what() << "; it is left out\n";
    }
  }
  if (crops.empty()) fail(detail::in_quotes(folder.string()), " has no picture that can be read");
  return crops;
}

}  // namespace bandloom::cli
