// Runs the tests' host views on the library that BANDLOOM_CUDA_LIBRARY names.
#pragma once

#include <span>
#include <string>

#include "cuda/call.h"
#include "resize_reference.h"

namespace bandloom::test {

/// Seeds take turns on the devices. The emulator's second one is small, so its plans differ.
const gpu::Gpu& gpu_for(int64_t seed);

template <class Queue>
void on_gpu(const gpu::Gpu& gpu, const Queue& queue) {
  gpu::Call call(gpu);
  queue(call);
  call.finish();
}

bool has_aligned_elements(const ConstView& view);

/// A random problem that a GPU can take.
Problem random_gpu_problem(Random& random);

/// Runs it by `method`, on random input, and returns the plan's explanation. NaNs and infinities
/// are strewn in if `is_hostile`.
std::string check_resize(const gpu::Gpu& gpu, const Problem& problem, std::string_view method,
                         Random& random, bool is_hostile = false);

}  // namespace bandloom::test
