// The public plans of resize, shuffle and preprocessing.
#include "bandloom/cuda.h"
#include "cuda/bound_plan.h"
#include "cuda/resize/batch.h"
#include "cuda/shuffle.h"

namespace bandloom::cuda {
namespace {

// Plans are made for addresses such as `cudaMalloc` gives. Others take a plan from the cache.
constexpr int kUsualAlignment = 16;

gpu::Target target_on(int device) {
  return {&gpu::Library::standard().gpu(device), kUsualAlignment};
}

template <class Planned>
void check_views(const Planned& planned, const ConstView& input, const View& output) {
  detail::check_disjoint(input, output);
  check_view(*planned.target.gpu, input, planned.problem.input, "the input");
  check_view(*planned.target.gpu, output, planned.problem.output, "out");
}

}  // namespace

int device_count() {
  return gpu::Library::standard().device_count();
}

ResizePlan::ResizePlan(const Layout& input, const Layout& output, const ResizeOptions& options,
                       int device)
    : planned_(std::make_shared<const gpu::PlannedResize>(
          detail::ResizeArguments{input, output, options, detail::Direction::forward},
          target_on(device))) {}

ResizePlan ResizePlan::backward(const Layout& grad_output, const Layout& grad_input,
                                const ResizeOptions& options, int device) {
  ResizePlan plan;
  plan.planned_ = std::make_shared<const gpu::PlannedResize>(
      detail::ResizeArguments{grad_output, grad_input, options, detail::Direction::backward},
      target_on(device));
  return plan;
}

size_t ResizePlan::workspace_size() const {
  return planned_->program.workspace_size();
}

std::string ResizePlan::explain() const {
  return planned_->explain();
}

void ResizePlan::run(const ConstView& input, const View& output, std::span<std::byte> workspace,
                     Stream stream) const {
  const detail::ResizeProblem& problem = planned_->problem;
  const gpu::Gpu& gpu = *planned_->target.gpu;
  check_views(*planned_, input, output);
  check_workspace(gpu, workspace, workspace_size());
  const bool suits =
      !problem.only_picks() || gpu::alignment_of(input.data, output.data) == kUsualAlignment;
  const auto planned =
      suits
          ? planned_
          : cached_resize(gpu, {problem.input, problem.output, problem.options, problem.direction},
                          input.data, output.data);
  planned->program.run(input.data, output.data, workspace.data(), stream);
}

ShufflePlan::ShufflePlan(const Layout& input, const Layout& output, const ShuffleOptions& options,
                         int device)
    : planned_(std::make_shared<const gpu::PlannedShuffle>(
          detail::ShuffleProblem(input, output, options, detail::Shuffling::to_pixels),
          target_on(device))) {}

ShufflePlan ShufflePlan::unshuffle(const Layout& input, const Layout& output,
                                   const ShuffleOptions& options, int device) {
  ShufflePlan plan;
  plan.planned_ = std::make_shared<const gpu::PlannedShuffle>(
      detail::ShuffleProblem(input, output, options, detail::Shuffling::to_channels),
      target_on(device));
  return plan;
}

std::string ShufflePlan::explain() const {
  return planned_->explain();
}

void ShufflePlan::run(const ConstView& input, const View& output, Stream stream) const {
  check_views(*planned_, input, output);
  const int alignment = gpu::alignment_of(input.data, output.data);
  const auto planned =
      alignment == kUsualAlignment
          ? planned_
          : gpu::cached<gpu::PlannedShuffle>(planned_->problem, {planned_->target.gpu, alignment});
  planned->program.run(input.data, output.data, nullptr, stream);
}

PreprocessPlan::PreprocessPlan(std::span<const ConstView> images, const Layout& batch,
                               const PreprocessOptions& options, int device)
    : program_(std::make_shared<const gpu::BatchProgram>(
          detail::PreprocessProblem(images, batch, options), target_on(device))) {}

size_t PreprocessPlan::workspace_size() const {
  return program_->workspace_size();
}

std::string PreprocessPlan::explain() const {
  return program_->explain();
}

void PreprocessPlan::run(std::span<const ConstView> images, const View& batch,
                         std::span<std::byte> workspace, Stream stream) const {
  const detail::PreprocessProblem& problem = program_->problem;
  const gpu::Gpu& gpu = *program_->target.gpu;
  if (images.size() != problem.images.size()) {
    detail::fail("there are ", images.size(), " images, but the plan is for ",
                 problem.images.size());
  }
  check_view(gpu, batch, problem.batch, "out");
  check_workspace(gpu, workspace, workspace_size());
  std::vector<const void*> pixels;
  for (const ConstView& image : images) {
    detail::check_disjoint(image, batch);
    check_view(gpu, detail::with_channel_axis(image), problem.images[pixels.size()].image,
               "image " + std::to_string(pixels.size()));
    pixels.push_back(image.data);
  }
  program_->run(pixels, batch.data, workspace.data(), stream);
}

}  // namespace bandloom::cuda
