// Runs the resize of each image.
#include "ops/preprocess.h"

#include <algorithm>

#include "core/checks.h"
#include "core/scratch.h"
#include "cpu/resize/canvas.h"
#include "cpu/resize/schedule.h"

namespace bandloom {
namespace {

using detail::PlacedImage;
using detail::PreprocessProblem;

// Programs are held for this many images of each worker at a time.
constexpr int64_t kImagesPerRound = 64;

void run_image(const PreprocessProblem& problem, int64_t index,
               const detail::ResizeProgram& program, const void* image, std::byte* batch,
               std::span<std::byte> workspace, Executor& executor) {
  const PlacedImage& placed = problem.images[index];
  run_resize(program, {image, placed.image}, {batch + placed.target_offset, placed.target},
             workspace, executor);
  finish_canvas(problem, index, batch);
}

}  // namespace

void preprocess(std::span<const ConstView> images, const View& batch,
                const PreprocessOptions& options, Executor& executor) {
  const PreprocessProblem problem(images, batch.layout, options);
  for (const ConstView& image : images) detail::check_disjoint(image, batch);

  // With images to go round, each worker takes whole ones.
  const int64_t count = std::ssize(images);
  const int threads = detail::most_workers(options.max_workers);
  const int image_workers = count >= 4 * int64_t{threads} ? threads : 1;
  ResizeOptions resize = problem.resize;
  resize.max_workers = image_workers > 1 ? 1 : threads;

  std::vector<std::shared_ptr<const detail::ResizeProgram>> programs;
  for (int64_t first = 0; first < count; first += std::ssize(programs)) {
    programs.clear();
    size_t bytes = 0;
    for (int64_t i = first; i < std::min(first + kImagesPerRound * threads, count); ++i) {
      const PlacedImage& placed = problem.images[i];
      resize.size = placed.resized;
      resize.crop = placed.crop;
      programs.push_back(
          detail::cached_resize({placed.image, placed.target, resize, detail::Direction::forward}));
      bytes = std::max(bytes, programs.back()->workspace_size());
    }
    const detail::Scratch workspace(bytes * image_workers);
    detail::parallel_for(executor, std::ssize(programs), image_workers, [&](int64_t i, int worker) {
      run_image(problem, first + i, *programs[i], images[first + i].data,
                static_cast<std::byte*>(batch.data),
                workspace.span().subspan(worker * bytes, bytes), executor);
    });
  }
}

}  // namespace bandloom
