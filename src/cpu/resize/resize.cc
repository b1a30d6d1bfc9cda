// The functions that take no plan.
#include "bandloom/resize.h"

#include "core/checks.h"
#include "core/scratch.h"
#include "cpu/resize/schedule.h"
#include "ops/resize/interpolate.h"
#include "ops/resize/recycled_options.h"

namespace bandloom {
namespace detail {

std::shared_ptr<const ResizeProgram> cached_resize(const ResizeArguments& arguments) {
  const Machine machine(arguments.options.max_workers);
  return cached_program<ResizeProgram>(arguments, machine,
                                       [&] { return compile(arguments, machine); });
}

void run_resize(const InlineConstView& input, const InlineView& output,
                const ResizeOptions& options, Direction direction) {
  const auto program = cached_resize({input.layout, output.layout, options, direction});
  run_resize(*program, input, output, Scratch(program->workspace_size()).span(),
             default_executor());
}

}  // namespace detail

void resize(const ConstView& input, const View& output, const ResizeOptions& options) {
  detail::run_resize(input, output, options, detail::Direction::forward);
}

void resize_backward(const ConstView& grad_output, const View& grad_input,
                     const ResizeOptions& options) {
  detail::run_resize(grad_output, grad_input, options, detail::Direction::backward);
}

void interpolate(const ConstView& input, const View& output, const InterpolateOptions& options) {
  detail::RecycledOptions described;
  detail::describe_interpolation(input.layout.shape, options.size, options.scale_factor, options,
                                 described);
  resize(input, output, described);
}

void resize_bilinear(const ConstView& input, const View& output, bool align_corners) {
  const Dims& shape = output.layout.shape;
  if (shape.size() != 4) detail::fail("out has shape ", shape, "; it must be (N, C, H, W)");
  detail::RecycledOptions described;
  detail::describe_interpolation(input.layout.shape, {shape[2], shape[3]}, {},
                                 {.mode = "bilinear", .align_corners = align_corners}, described);
  resize(input, output, described);
}

}  // namespace bandloom
