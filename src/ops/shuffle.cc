#include "ops/shuffle.h"

#include <utility>

#include "core/checks.h"

namespace bandloom {
namespace detail {
namespace {

// Keeps the square of a factor, and any side that fits memory times it, within 63 bits.
constexpr int64_t kMaxFactor = 1 << 20;

int channel_axis_of(const Shape& shape, const ShuffleOptions& options) {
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

Shape shape_in_pixels(const Shape& input_shape, const ShuffleOptions& options) {
  const int axis = channel_axis_of(input_shape, options);
  const int64_t block = options.factor * options.factor;
  if (input_shape[axis] % block != 0) {
    fail("the input has ", input_shape[axis], " channels, which is not divisible by ", block,
         ", the square of factor ", options.factor);
  }
  Shape shape = input_shape;
  shape[axis] /= block;
  scale_size(shape[axis + 1], options.factor);
  scale_size(shape[axis + 2], options.factor);
  return shape;
}

Shape shape_in_channels(const Shape& input_shape, const ShuffleOptions& options) {
  const int axis = channel_axis_of(input_shape, options);
  Shape shape = input_shape;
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

}  // namespace

Shape shuffled_shape(const Shape& input, const ShuffleOptions& options, Shuffling direction) {
  return (direction == Shuffling::to_pixels ? shape_in_pixels : shape_in_channels)(input, options);
}

ShuffleProblem::ShuffleProblem(InlineLayout from, InlineLayout to, const ShuffleOptions& options,
                               Shuffling way)
    : input(std::move(from)),
      output(std::move(to)),
      direction(way),
      factor(options.factor),
      order(options.order) {
  check_layout(input, "the input");
  check_matches(output, input.dtype, shuffled_shape(input.shape, options, direction), "out");
  channel_axis = channel_axis_of(input.shape, options);
}

std::vector<Loop> ShuffleProblem::loops() const {
  // They are found from the tensor with many channels to the one with many pixels.
  const bool is_inverse = direction == Shuffling::to_channels;
  const InlineLayout& deep = is_inverse ? output : input;
  const InlineLayout& wide = is_inverse ? input : output;
  const int axis = channel_axis;
  std::vector<Loop> loops;
  const bool crd = order == ShuffleOrder::crd;
  for (int i = 0; i < deep.rank(); ++i) {
    const bool spatial = i == axis + 1 || i == axis + 2;
    loops.push_back({i == axis ? wide.shape[i] : deep.shape[i],
                     deep.byte_strides[i] * (i == axis && crd ? factor * factor : 1),
                     wide.byte_strides[i] * (spatial ? factor : 1)});
  }
  const int64_t block_stride = deep.byte_strides[axis] * (crd ? 1 : wide.shape[axis]);
  loops.push_back({factor, factor * block_stride, wide.byte_strides[axis + 1]});
  loops.push_back({factor, block_stride, wide.byte_strides[axis + 2]});
  if (is_inverse) {
    for (Loop& loop : loops) std::swap(loop.in_stride, loop.out_stride);
  }
  return loops;
}

}  // namespace detail

Dims pixel_shuffle_shape(const Dims& input_shape, const ShuffleOptions& options) {
  return detail::shape_in_pixels(input_shape, options);
}

Dims pixel_unshuffle_shape(const Dims& input_shape, const ShuffleOptions& options) {
  return detail::shape_in_channels(input_shape, options);
}

}  // namespace bandloom
