// One resize in four ways: a call, a plan, a region and a cursor. All give the same bits.
#include <array>
#include <iostream>
#include <numeric>
#include <vector>

#include "bandloom/bandloom.h"

namespace bl = bandloom;

int main() try {
  const bl::Layout small = bl::Layout::contiguous(bl::DType::f32, {30, 40});
  const bl::ResizeOptions options{.size = {60, 100}, .filter = bl::Filter::cubic};
  const bl::Layout large = bl::Layout::contiguous(bl::DType::f32, options.size);
  std::vector<float> pixels(small.element_count());
  std::iota(pixels.begin(), pixels.end(), 0.F);
  const bl::ConstView input{pixels.data(), small};

  std::vector<float> by_call(large.element_count());
  bl::resize(input, {by_call.data(), large}, options);

  const bl::ResizePlan plan(small, large, options);
  std::vector<std::byte> workspace(plan.workspace_size());
  std::vector<float> by_plan(by_call.size());
  plan.run(input, {by_plan.data(), large}, workspace);

  std::vector<float> by_regions(by_call.size());
  for (const bl::Range half : {bl::Range{0, 50}, bl::Range{50, 100}}) {
    const bl::Region region{{0, 60}, half};
    plan.run_region(region, input.slice(plan.input_region(region)),
                    bl::View{by_regions.data(), large}.slice(region), workspace);
  }

  std::vector<float> by_rows(by_call.size());
  std::vector<std::byte> state(bl::ResizeCursor::workspace_size(plan, {0, 100}));
  bl::ResizeCursor cursor(plan, {0, 100}, 0, state);
  for (int64_t row = 0; row < 60; ++row) {
    const bl::Range needed = cursor.rows_needed(1);
    std::vector<const void*> from(needed.size());
    for (int64_t i = 0; i < needed.size(); ++i) from[i] = &pixels[(needed.begin + i) * 40];
    const std::array<void*, 1> to{&by_rows[row * 100]};
    cursor.advance({from, needed.begin, sizeof(float)}, {to, row, sizeof(float)});
  }

  std::cout << plan.explain();
  return by_plan == by_call && by_regions == by_call && by_rows == by_call ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
