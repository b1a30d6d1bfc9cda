// Enlarges a picture in memory with a built-in model, and shows how a mistake is reported.
#include <bandloom/bandloom.h>

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <vector>

namespace bl = bandloom;

int main() {
  const bl::Layout small = bl::Layout::contiguous(bl::DType::u8, {30, 40, 3});
  const bl::Layout large = bl::Layout::contiguous(bl::DType::u8, {120, 160, 3});
  const std::vector<uint8_t> grey(small.element_count(), 128);
  std::vector<uint8_t> result(large.element_count());
  try {
    bl::upscale({grey.data(), small}, {result.data(), large}, {.scale = 4});
    std::cout << std::ranges::count(result, 128) << " of " << result.size() << " are grey\n";
    bl::upscale({grey.data(), small}, {result.data(), large}, {.scale = 3});
  } catch (const bl::Error& error) {
    std::cout << error.what() << '\n';
  }
}
