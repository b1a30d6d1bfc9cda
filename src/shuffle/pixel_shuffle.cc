#include "bandloom/pixel_shuffle.h"

#include <utility>

#include "core/checks.h"
#include "shuffle/permutation.h"

namespace bandloom {
namespace {

using detail::fail;
using detail::Loop;

// Keeps the square of a factor, and any side that fits memory times it, within 63 bits.
constexpr int64_t kMaxFactor = 1 << 20;

int channel_axis_of(const Dims& shape, const ShuffleOptions& options) {
  if (options.factor < 1 || options.factor > kMaxFactor) {
    fail("factor is ", options.factor, "; it must be from 1 to ", kMaxFactor);
  }
  const int rank = static_cast<int>(shape.size());
  const int axis = options.channel_axis + (options.channel_axis < 0 ? rank : 0);
  if (axis < 0 || axis > rank - 3) {
    fail("the input has shape ", shape, "; it must have channels, height and width from axis ",
         options.channel_axis, " on");
  }
  return axis;
}

void scale_size(int64_t& size, int64_t factor) {
  if (__builtin_mul_overflow(size, factor, &size)) {
    fail<TooLargeError>("the output is too large to allocate");
  }
}

// From the tensor with many channels to the one with many pixels.
std::vector<Loop> shuffle_loops(const Layout& deep, const Layout& wide, int axis,
                                const ShuffleOptions& options) {
  std::vector<Loop> loops;
  const int64_t factor = options.factor;
  const bool crd = options.order == ShuffleOrder::crd;
  for (int i = 0; i < deep.rank(); ++i) {
    const bool spatial = i == axis + 1 || i == axis + 2;
    loops.push_back({i == axis ? wide.shape[i] : deep.shape[i],
                     deep.byte_strides[i] * (i == axis && crd ? factor * factor : 1),
                     wide.byte_strides[i] * (spatial ? factor : 1)});
  }
  const int64_t block_stride = deep.byte_strides[axis] * (crd ? 1 : wide.shape[axis]);
  loops.push_back({factor, factor * block_stride, wide.byte_strides[axis + 1]});
  loops.push_back({factor, block_stride, wide.byte_strides[axis + 2]});
  return loops;
}

}  // namespace

Dims pixel_shuffle_shape(const Dims& input_shape, const ShuffleOptions& options) {
  const int axis = channel_axis_of(input_shape, options);
  const int64_t block = options.factor * options.factor;
  if (input_shape[axis] % block != 0) {
    fail("the input has ", input_shape[axis], " channels, which is not divisible by ", block,
         ", the square of factor ", options.factor);
  }
  Dims shape = input_shape;
  shape[axis] /= block;
  scale_size(shape[axis + 1], options.factor);
  scale_size(shape[axis + 2], options.factor);
  return shape;
}

Dims pixel_unshuffle_shape(const Dims& input_shape, const ShuffleOptions& options) {
  const int axis = channel_axis_of(input_shape, options);
  Dims shape = input_shape;
  for (const int side : {axis + 1, axis + 2}) {
    if (shape[side] % options.factor != 0) {
      fail("the input has ", side == axis + 1 ? "height " : "width ", shape[side],
           ", which is not divisible by factor ", options.factor);
    }
    shape[side] /= options.factor;
  }
  scale_size(shape[axis], options.factor * options.factor);
  return shape;
}

ShufflePlan::ShufflePlan(const Layout& input, const Layout& output, const ShuffleOptions& options,
                         bool inverse)
    : input_(input), output_(output) {
  detail::check_layout(input, "the input");
  const auto shape_for = inverse ? pixel_unshuffle_shape : pixel_shuffle_shape;
  detail::check_matches(output, input.dtype, shape_for(input.shape, options), "out");
  if (output.element_count() == 0) return;
  std::vector<Loop> loops = shuffle_loops(inverse ? output : input, inverse ? input : output,
                                          channel_axis_of(input.shape, options), options);
  if (inverse) {
    for (Loop& loop : loops) std::swap(loop.in_stride, loop.out_stride);
  }
  permutation_ = std::make_shared<detail::Permutation>(
      std::move(loops), size_of(input.dtype), options.max_workers,
      detail::Choices::of("shuffle on ", name_of(active_isa()), ": ", input, " to ", output));
}

ShufflePlan::ShufflePlan(const Layout& input, const Layout& output, const ShuffleOptions& options)
    : ShufflePlan(input, output, options, false) {}

ShufflePlan ShufflePlan::unshuffle(const Layout& input, const Layout& output,
                                   const ShuffleOptions& options) {
  return {input, output, options, true};
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): as in the other plans.
size_t ShufflePlan::workspace_size() const {
  return 0;
}

int ShufflePlan::max_workers() const {
  return permutation_ ? permutation_->workers : 1;
}

std::string ShufflePlan::explain() const {
  if (!permutation_) return "the output is empty\n";
  const detail::Permutation& plan = *permutation_;
  return detail::concat(input_.shape, " to ", output_.shape, " on ", name_of(plan.isa), "\n  ",
                        plan.name, ": tiles of ", plan.tile.offsets.size(), " by ",
                        plan.tile.along.size, " units of ", plan.tile.unit, " bytes",
                        plan.streams ? ", streamed past the cache" : "", "\n  tasks: ", plan.tasks,
                        ", workers: ", plan.workers, '\n');
}

void ShufflePlan::run(const ConstView& input, const View& output,
                      std::span<std::byte> /*workspace*/, Executor& executor) const {
  detail::check_planned(input.layout, input_, "the input");
  detail::check_planned(output.layout, output_, "out");
  detail::check_disjoint(input, output);
  if (!permutation_) return;
  permutation_->run(static_cast<const std::byte*>(input.data), static_cast<std::byte*>(output.data),
                    executor);
}

void pixel_shuffle(const ConstView& input, const View& output, const ShuffleOptions& options) {
  ShufflePlan(input.layout, output.layout, options).run(input, output);
}

void pixel_unshuffle(const ConstView& input, const View& output, const ShuffleOptions& options) {
  ShufflePlan::unshuffle(input.layout, output.layout, options).run(input, output);
}

}  // namespace bandloom
