// Preprocessing on a GPU: the strips of all images in one launch.
#pragma once

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "cuda/resize/resize.h"
#include "ops/preprocess.h"

namespace bandloom::gpu {

class BatchProgram {
 public:
  BatchProgram(detail::PreprocessProblem given, const Target& planned_for);

  size_t byte_count() const {
    return tables_.size() + problem.images.size() * sizeof(detail::PlacedImage);
  }
  size_t workspace_size() const;
  std::string explain() const;
  void run(std::span<const void* const> images, void* batch, std::byte* workspace,
           Stream stream) const;

  detail::PreprocessProblem problem;
  Target target;

 private:
  Tables tables_;
  BatchJob job_;
  Grid grid_;
  /// The images that shrink too much for a strip, by their index.
  std::vector<std::pair<size_t, std::shared_ptr<const PlannedResize>>> alone_;
};

void run_preprocess(Call& call, std::span<const ConstView> images, const View& batch,
                    const PreprocessOptions& options);

}  // namespace bandloom::gpu
