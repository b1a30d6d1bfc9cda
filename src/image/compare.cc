#include "image/compare.h"

#include <array>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "core/checks.h"
#include "core/element.h"
#include "cpu/parallel.h"

namespace bandloom::image {
namespace {

constexpr int64_t kWindow = 11;
constexpr double kSigma = 1.5;
constexpr double kMeanConstant = 0.01 * 0.01;
constexpr double kVarianceConstant = 0.03 * 0.03;
constexpr int64_t kSlabRows = 64;

// The red, green, blue and luma planes, as weights of the colours and an offset.
using Mix = std::array<double, 4>;
constexpr std::array kPlanes{Mix{1, 0, 0, 0}, Mix{0, 1, 0, 0}, Mix{0, 0, 1, 0},
                             Mix{65.481 / 255, 128.553 / 255, 24.966 / 255, 16.0 / 255}};

void read_plane(const ConstView& rows, int64_t y, int64_t first, const Mix& mix,
                std::vector<double>& values) {
  const auto shape = pipeline::PictureShape::of(rows.layout);
  const Dims& strides = rows.layout.byte_strides;
  const auto* pixel = pipeline::row_of<const std::byte>(rows, y) + first * strides[1];
  const double unit = 1 / detail::full_scale(shape.dtype);
  const auto level = [&](int64_t c) {
    return unit * detail::load_element(pixel + c * strides[2], shape.dtype);
  };
  for (double& value : values) {
    const double alpha = shape.has_alpha() ? level(shape.channels - 1) : 1;
    value = mix[3];
    for (int64_t c = 0; c < 3; ++c) {
      if (mix[c] != 0) value += mix[c] * (alpha * level(c % shape.colours()) + (1 - alpha));
    }
    pixel += strides[1];
  }
}

// Takes the rows of one plane of both pictures.
class Tally {
 public:
  explicit Tally(int64_t width) : a(width), b(width), moments_(width) {
    for (int64_t i = 0; i < kWindow; ++i) {
      const int64_t distance = i - kWindow / 2;
      weights_[i] = std::exp(-static_cast<double>(distance * distance) / (2 * kSigma * kSigma));
    }
    const double total = std::accumulate(weights_.begin(), weights_.end(), 0.0);
    for (double& weight : weights_) weight /= total;
    for (auto& row : ring_) row.resize(std::max<int64_t>(width - kWindow + 1, 0));
  }

  std::vector<double> a;
  std::vector<double> b;
  double square_error = 0;
  double similarity = 0;

  void add_row() {
    for (size_t x = 0; x < a.size(); ++x) {
      square_error += (a[x] - b[x]) * (a[x] - b[x]);
      moments_[x] = {a[x], b[x], a[x] * a[x] + b[x] * b[x], a[x] * b[x]};
    }
    std::vector<Moments>& across = ring_[rows_++ % kWindow];
    for (size_t x = 0; x < across.size(); ++x) {
      across[x] = blurred([&](int64_t i) { return moments_[x + i]; });
    }
    for (size_t x = 0; x < across.size() && rows_ >= kWindow; ++x) {
      const auto [mean_a, mean_b, squares, product] =
          blurred([&](int64_t i) { return ring_[(rows_ + i) % kWindow][x]; });
      const double mean_squares = mean_a * mean_a + mean_b * mean_b;
      similarity += (2 * mean_a * mean_b + kMeanConstant) *
                    (2 * (product - mean_a * mean_b) + kVarianceConstant) /
                    ((mean_squares + kMeanConstant) * (squares - mean_squares + kVarianceConstant));
    }
  }

 private:
  // Of a, b, a² + b² and ab.
  using Moments = std::array<double, 4>;

  template <class Tap>
  Moments blurred(const Tap& tap) const {
    Moments sums{};
    for (int64_t i = 0; i < kWindow; ++i) {
      const Moments moments = tap(i);
      for (size_t j = 0; j < sums.size(); ++j) sums[j] += weights_[i] * moments[j];
    }
    return sums;
  }

  std::array<double, kWindow> weights_{};
  std::vector<Moments> moments_;
  std::array<std::vector<Moments>, kWindow> ring_;
  int64_t rows_ = 0;
};

Likeness likeness_of(std::span<const Tally> planes, pipeline::Size size) {
  double square_error = 0;
  double similarity = 0;
  for (const Tally& plane : planes) {
    square_error += plane.square_error / static_cast<double>(planes.size());
    similarity += plane.similarity / static_cast<double>(planes.size());
  }
  const pipeline::Size windows{size.height - kWindow + 1, size.width - kWindow + 1};
  return {10 * std::log10(size.pixels() / square_error),
          std::min(windows.height, windows.width) > 0 ? std::optional(similarity / windows.pixels())
                                                      : std::nullopt};
}

}  // namespace

Comparison compare(pipeline::Source a, pipeline::Source b, int64_t border) {
  const pipeline::Size whole = a->shape.size;
  if (const pipeline::Size other = b->shape.size; whole != other) {
    detail::fail("the pictures have different sizes: ", whole.width, 'x', whole.height, " and ",
                 other.width, 'x', other.height);
  }
  if (border > (std::min(whole.height, whole.width) - 1) / 2) {
    detail::fail("a border of ", border, " leaves nothing of ", whole.width, 'x', whole.height);
  }
  const pipeline::Size size{whole.height - 2 * border, whole.width - 2 * border};
  std::array windows{pipeline::Window(std::move(a)), pipeline::Window(std::move(b))};
  std::vector<Tally> tallies(kPlanes.size(), Tally(size.width));
  for (int64_t first = 0; first < size.height; first += kSlabRows) {
    const Range rows{border + first, border + std::min(first + kSlabRows, size.height)};
    const std::array slabs{windows[0].at(rows), windows[1].at(rows)};
    detail::parallel_for(default_executor(), std::ssize(kPlanes), get_num_threads(),
                         [&](int64_t plane, int) {
                           Tally& tally = tallies[plane];
                           for (int64_t y = 0; y < rows.size(); ++y) {
                             read_plane(slabs[0], y, border, kPlanes.at(plane), tally.a);
                             read_plane(slabs[1], y, border, kPlanes.at(plane), tally.b);
                             tally.add_row();
                           }
                         });
  }
  for (pipeline::Window& window : windows) window.finish();
  return {likeness_of(std::span(tallies).first(3), size),
          likeness_of(std::span(tallies).last(1), size)};
}

}  // namespace bandloom::image
