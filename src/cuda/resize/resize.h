// A resize or its gradient on a GPU.
#pragma once

#include <string_view>

#include "cuda/call.h"
#include "cuda/resize/pass.h"
#include "ops/resize/problem.h"

namespace bandloom::gpu {

/// The target's variant is the alignment of both addresses, which only the nearest filters heed.
struct PlannedResize {
  /// With a `method`, that route is taken wherever it is one of the candidates.
  PlannedResize(const detail::ResizeArguments& arguments, const Target& planned_for,
                std::string_view method = {});
  size_t byte_count() const { return program.byte_count(); }
  std::string explain() const;

  detail::ResizeProblem problem;
  Target target;
  Program program;
};

/// For views at these addresses. Throws UnsupportedError if their elements are out of line.
std::shared_ptr<const PlannedResize> cached_resize(const Gpu& gpu,
                                                   const detail::ResizeArguments& arguments,
                                                   const void* input, const void* output);

void run_resize(Call& call, const InlineConstView& input, const InlineView& output,
                const ResizeOptions& options, detail::Direction direction);

/// The bands of a problem, in the order of its axes.
std::vector<ResizedAxis> resized_axes(const detail::ResizeProblem& problem);
/// Of a single launch that does all of it.
Arithmetic arithmetic_of(const detail::ResizeProblem& problem,
                         const std::vector<ResizedAxis>& resized);

}  // namespace bandloom::gpu
