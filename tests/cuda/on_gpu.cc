#include "on_gpu.h"

#include <algorithm>
#include <cmath>

#include "core/element.h"
#include "cuda/resize/resize.h"

namespace bandloom::test {

const gpu::Gpu& gpu_for(int64_t seed) {
  gpu::Library& library = gpu::Library::standard();
  return library.gpu(static_cast<int>(seed % std::min(library.device_count(), 2)));
}

bool has_aligned_elements(const ConstView& view) {
  const int64_t size = size_of(view.layout.dtype);
  return reinterpret_cast<uintptr_t>(view.data) % size == 0 &&
         std::ranges::all_of(view.layout.byte_strides,
                             [&](int64_t stride) { return stride % size == 0; });
}

Problem random_gpu_problem(Random& random) {
  for (;;) {
    Problem problem = random_problem(random);
    const auto suits = [](const Layout& layout) {
      return layout.dtype != DType::f64 && has_aligned_elements({nullptr, layout});
    };
    if (suits(problem.input) && suits(problem.output)) return problem;
  }
}

std::string check_resize(const gpu::Gpu& gpu, const Problem& problem, std::string_view method,
                         Random& random, bool is_hostile) {
  const Tensor input(problem.input, random.one_in(3));
  const Tensor output(problem.output, random.one_in(3));
  input.randomise(random);
  for_each_element(input.view(), [&](std::byte* at) {
    if (is_hostile && random.one_in(2000)) detail::store_element(NAN, at, problem.input.dtype);
  });
  const gpu::PlannedResize planned(
      {problem.input, problem.output, problem.options,
       problem.backward ? detail::Direction::backward : detail::Direction::forward},
      {&gpu, gpu::alignment_of(input.view().data, output.view().data)}, method);
  on_gpu(gpu, [&](gpu::Call& call) {
    call.run(planned.program, call.read(input.view()).data, call.write(output.view()).data);
  });
  EXPECT_TRUE(matches_reference(problem, input.view(), output.view())) << planned.explain();
  EXPECT_TRUE(output.gaps_are_untouched()) << planned.explain();
  return planned.explain();
}

}  // namespace bandloom::test
