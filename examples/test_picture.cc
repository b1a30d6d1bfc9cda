// Writes the picture that `make demo` resizes: rings that get finer towards the edges. A resizer
// that aliases shows ghost rings there; a good one fades to the plain gradient.
#include <cmath>
#include <exception>
#include <iostream>
#include <numbers>

#include "image/image.h"

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: test_picture OUT.png\n";
    return 2;
  }
  constexpr int kWidth = 1920;
  constexpr int kHeight = 1080;
  try {
    const bandloom::image::Image picture(kHeight, kWidth, 3, bandloom::DType::u8);
    for (int y = 0; y < kHeight; ++y) {
      uint8_t* level = picture.row(y);
      for (int x = 0; x < kWidth; ++x) {
        const double radius = std::hypot(x - kWidth / 2.0, y - kHeight / 2.0);
        const double rings = 80 * std::cos(radius * radius * std::numbers::pi / (1.2 * kWidth));
        for (const double tint : {1.0 * x / kWidth, 1.0 * y / kHeight, 1 - 1.0 * x / kWidth}) {
          *level++ = static_cast<uint8_t>(80 + 95 * tint + rings);
        }
      }
    }
    bandloom::image::write_image(picture, argv[1]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
