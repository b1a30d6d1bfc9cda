// Enlarges a picture in memory with a built-in model, with and without threads of its own, and
// shows how a mistake is reported.
#include <bandloom/bandloom.h>

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <vector>

namespace bl = bandloom;

// It stands for an engine's thread pool.
struct OwnThreads : bl::Executor {
  void parallel_for(int64_t tasks, int /*max_workers*/, Task run, const void* context) override {
    for (int64_t task = 0; task < tasks; ++task) run(context, task, 0);
    ++jobs;
  }
  int jobs = 0;
};

int main() {
  const bl::Layout small = bl::Layout::contiguous(bl::DType::u8, {30, 40, 3});
  const bl::Layout large = bl::Layout::contiguous(bl::DType::u8, {120, 160, 3});
  const std::vector<uint8_t> grey(small.element_count(), 128);
  std::vector<uint8_t> result(large.element_count());
  try {
    OwnThreads threads;
    bl::Upscaler::built_in("x4", bl::Precision::f32)
        .run({grey.data(), small}, {result.data(), large}, {.max_workers = 2}, threads,
             [&](double share) {
               std::cout << 100 * share << "% done, in " << threads.jobs << " jobs\n";
               return true;
             });
    bl::upscale({grey.data(), small}, {result.data(), large}, {.scale = 4});
    std::cout << std::ranges::count(result, 128) << " of " << result.size() << " are grey\n";
    bl::upscale({grey.data(), small}, {result.data(), large}, {.scale = 3});
  } catch (const bl::Error& error) {
    std::cout << error.what() << '\n';
  }
}
