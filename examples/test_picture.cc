// Draws the small picture that `make demo` enlarges, with the edges that bicubic blurs.
#include <algorithm>
#include <array>
#include <cmath>
#include <exception>
#include <iostream>
#include <vector>

#include "image/write_picture.h"

namespace {

using Colour = std::array<double, 3>;

constexpr int kWidth = 120;
constexpr int kHeight = 90;
constexpr int kSamples = 8;  // along each side of a pixel

// A sun with rays, behind hills, and a loom's crossing threads in front.
Colour scene(double x, double y) {
  const double threads = std::fmod(x + 0.45 * y, 11);
  const double weft = std::fmod(y - 0.2 * x + 90, 9);
  if (y > 58 + 0.08 * x && (threads < 2.6 || weft < 2.2)) {
    const bool is_over =
        std::fmod(std::floor((x + 0.45 * y) / 11) + std::floor((y - 0.2 * x + 90) / 9), 2) < 1;
    return threads < 2.6 && (weft >= 2.2 || is_over) ? Colour{245, 236, 214} : Colour{214, 76, 58};
  }
  if (y > 54 + 7 * std::sin(x / 15)) return {24, 52 + 0.3 * x, 70};
  if (y > 44 + 6 * std::sin(x / 9 + 2)) return {52, 120, 130 - 0.3 * x};
  const double radius = std::hypot(x - 76, y - 28);
  if (radius < 14)
    return radius > 12 || std::abs(radius - 6) < 1 ? Colour{70, 36, 40} : Colour{255, 214, 92};
  const double ray = std::sin(14 * std::atan2(y - 28, x - 76)) > 0.5 ? 55 : 0;
  return {196 + ray, 120 + 1.2 * y + ray, 96 + 0.8 * y + ray};
}

}  // namespace

int main(int argc, char** argv) {
  using namespace bandloom;
  if (argc != 2) {
    std::cerr << "usage: test_picture OUT.png\n";
    return 2;
  }
  try {
    std::vector<uint8_t> levels;
    for (int pixel = 0; pixel < kWidth * kHeight; ++pixel) {
      const int row = pixel / kWidth;
      Colour sum{};
      for (int down = 0; down < kSamples; ++down) {
        for (int across = 0; across < kSamples; ++across) {
          // A little wider than the pixel, as through a lens.
          const auto offset = [](int i) { return 1.3 * (i + 0.5) / kSamples - 0.15; };
          const Colour colour = scene(pixel % kWidth + offset(across) + 1, row + offset(down));
          std::ranges::transform(sum, colour, sum.begin(), std::plus());
        }
      }
      for (const double total : sum)
        levels.push_back(std::lround(std::min(total / (kSamples * kSamples), 255.0)));
    }
    const ConstView picture{levels.data(), Layout::contiguous(DType::u8, {kHeight, kWidth, 3})};
    image::write_picture(*pipeline::rows_in(picture), {}, argv[1], {});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
