#include "pipeline/block_spectra.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "pipeline/resized_rows.h"

namespace bandloom::pipeline {
namespace {

constexpr int64_t kStripRows = int64_t{2} * kBlockSide;
// More would change the estimates little, and these take a few milliseconds.
constexpr int64_t kMostBlocks = 4096;

// Down the block, with the result transposed.
Spectrum transformed_down(const float* first, int64_t stride) {
  static const Spectrum basis = [] {
    Spectrum all;
    for (int k = 0; k < kBlockSide; ++k) {
      for (int i = 0; i < kBlockSide; ++i) {
        const double wave = std::cos((i + 0.5) * k * std::numbers::pi / kBlockSide);
        all[i * kBlockSide + k] = static_cast<float>(wave * (k == 0 ? std::sqrt(0.125) : 0.5));
      }
    }
    return all;
  }();
  Spectrum result{};
  for (int x = 0; x < kBlockSide; ++x) {
    for (int y = 0; y < kBlockSide; ++y) {
      const float level = first[y * stride + x];
      for (int k = 0; k < kBlockSide; ++k)
        result[x * kBlockSide + k] += level * basis[y * kBlockSide + k];
    }
  }
  return result;
}

// How much the step before `at` differs from its neighbours. A real edge counts as a small one.
float break_before(const float* at, int64_t stride) {
  return std::min(std::abs(3 * (at[0] - at[-stride]) - (at[stride] - at[-2 * stride])), 16.0F);
}

bool is_clipped(const float* first, int64_t stride) {
  int64_t count = 0;
  for (int y = 0; y < kBlockSide; ++y) {
    const float* const row = first + y * stride;
    count += std::count_if(row, row + kBlockSide, [](float x) { return x < 2 || x > 253; });
  }
  return count >= kBlockSide;
}

}  // namespace

LumaStrips::LumaStrips(const ConstView& picture)
    : width_(std::min(picture.layout.shape[1], kMostBlocks * kBlockSide)) {
  const int64_t places = picture.layout.shape[0] / kBlockSide - 1;
  count_ =
      width_ < kStripRows ? 0 : std::clamp<int64_t>(places, 0, kMostBlocks * kBlockSide / width_);
  const PictureShape shape{{kStripRows, width_}, picture.layout.shape[2], DType::f32};
  RowBuffer buffer;
  for (int64_t strip = 0; strip < count_; ++strip) {
    const int64_t top = strip * places / count_ * kBlockSide;
    const View floats = buffer.rows(shape, kStripRows);
    convert(picture.slice({{top, top + kStripRows}, {0, width_}, {0, shape.channels}}), floats, 1);
    const auto* pixel = static_cast<const float*>(floats.data);
    for (int64_t i = 0; i < kStripRows * width_; ++i, pixel += shape.channels) {
      const float luma = shape.colours() == 1
                             ? pixel[0]
                             : 0.299F * pixel[0] + 0.587F * pixel[1] + 0.114F * pixel[2];
      luma_.push_back(luma > 0 ? 255 * std::min(luma, 1.0F) : 0);
    }
  }
}

const float* LumaStrips::row(int64_t strip, int64_t y) const {
  return luma_.data() + (strip * kStripRows + y) * width_;
}

Size LumaStrips::likeliest_origin() const {
  std::array<double, kBlockSide> down{};
  std::array<double, kBlockSide> across{};
  for (int64_t strip = 0; strip < count_; ++strip) {
    for (int64_t y = 4; y < 4 + kBlockSide; ++y) {
      for (int64_t x = 4; x < 4 + (width_ - kBlockSide) / kBlockSide * kBlockSide; ++x) {
        down[y % kBlockSide] += break_before(row(strip, y) + x, width_);
        across[x % kBlockSide] += break_before(row(strip, y) + x, 1);
      }
    }
  }
  return {std::ranges::max_element(down) - down.begin(),
          std::ranges::max_element(across) - across.begin()};
}

Spectra LumaStrips::spectra(Size origin) const {
  Spectra found;
  for (int64_t strip = 0; strip < count_; ++strip) {
    for (int64_t x = origin.width; x + kBlockSide <= width_; x += kBlockSide) {
      const float* const block = row(strip, origin.height) + x;
      found.all.push_back(transformed_down(transformed_down(block, width_).data(), kBlockSide));
      if (!is_clipped(block, width_)) found.unclipped.push_back(found.all.back());
    }
  }
  return found;
}

}  // namespace bandloom::pipeline
