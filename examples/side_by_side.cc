// Writes a picture enlarged four times: by bicubic on the left, and by the built-in model on the
// right. Of a large picture it takes the middle.
#include <algorithm>
#include <cstring>
#include <exception>
#include <iostream>

#include "bandloom/bandloom.h"
#include "image/picture_file.h"
#include "image/write_picture.h"
#include "pipeline/resized_rows.h"

int main(int argc, char** argv) {
  using namespace bandloom;
  if (argc != 3) {
    std::cerr << "usage: side_by_side IN OUT.png\n";
    return 2;
  }
  constexpr int64_t kScale = 4;
  constexpr int64_t kMostSide = 240;
  constexpr int64_t kGap = 8;
  try {
    image::PictureFile file{image::Input(argv[1])};
    const auto [size, channels, dtype] = file.shape;
    const auto middle = [&](int64_t side) {
      const int64_t first = std::max<int64_t>(side - kMostSide, 0) / 2;
      return Range{first, std::min(first + kMostSide, side)};
    };
    const ConstView small =
        file.load().slice({middle(size.height), middle(size.width), {0, channels}});
    const int64_t height = kScale * small.layout.shape[0];
    const int64_t width = kScale * small.layout.shape[1];

    const Layout layout = Layout::contiguous(dtype, {height, 2 * width + kGap, channels});
    const Buffer pixels(layout.byte_count());
    std::memset(pixels.data(), 0xFF, pixels.size());
    const View both{pixels.data(), layout};
    resize(small, both.slice({{0, height}, {0, width}, {0, channels}}),
           {.size = {height, width},
            .axes = {0, 1},
            .filter = Filter::cubic,
            .channel_axis = 2,
            .alpha = file.shape.has_alpha()});
    upscale(small, both.slice({{0, height}, {width + kGap, 2 * width + kGap}, {0, channels}}),
            {.scale = kScale});

    const DType stored = image::stored_type(image::Format::png, dtype);
    image::write_picture(*pipeline::converted(pipeline::rows_in(both), stored, 0), {}, argv[2], {});
    std::cout << argv[2] << ": bicubic on the left, Bandloom on the right\n";
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
