#include "ops/conv/geometry.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/arithmetic.h"
#include "core/checks.h"

namespace bandloom {
namespace {

using detail::ConvSettings;
using detail::fail;
using detail::Shape;

// Keeps every product of two of them, or of one and a side, within 63 bits.
constexpr int64_t kMostSetting = 1 << 20;
constexpr int64_t kMostSide = int64_t{1} << 40;

void check_range(int64_t value, int64_t least, std::string_view name) {
  if (value < least || value > kMostSetting) {
    fail(name, " is ", value, "; it must be from ", least, " to ", kMostSetting);
  }
}

void check_options(const ConvSettings& options) {
  check_range(options.groups, 1, "groups");
  check_range(options.shuffle, 1, "shuffle");
  for (const int axis : {0, 1}) {
    check_range(options.stride[axis], 1, "stride");
    check_range(options.dilation[axis], 1, "dilation");
    check_range(options.padding_before[axis], 0, "padding");
    check_range(options.padding_after[axis], 0, "padding");
    const int64_t extra = options.output_padding[axis];
    check_range(extra, 0, "output_padding");
    if (extra != 0 && !options.transposed) fail("output_padding needs a transposed convolution");
    if (extra >= std::max(options.stride[axis], options.dilation[axis])) {
      fail("output_padding is ", extra, "; it must be less than the stride or the dilation");
    }
  }
  if (options.transposed && (options.padding_mode != PaddingMode::zeros || options.shuffle != 1)) {
    fail("a transposed convolution takes no padding_mode and no shuffle");
  }
}

int64_t output_channels(const Shape& input, const Shape& weight, const ConvSettings& options) {
  const int64_t groups = options.groups;
  if (weight[0] % groups != 0) {
    fail("weight has shape ", weight, "; its first size must be divisible by groups, ", groups);
  }
  const int64_t needed = options.transposed ? weight[0] : weight[1] * groups;
  if (input[1] != needed) {
    fail("x has ", input[1], " channels, but a weight of shape ", weight, " with groups of ",
         groups, " needs ", needed);
  }
  const int64_t channels = options.transposed ? weight[1] * groups : weight[0];
  const int64_t block = options.shuffle * options.shuffle;
  if (channels % block != 0) {
    fail("weight has ", channels, " output channels, which is not divisible by ", block,
         ", the square of shuffle ", options.shuffle);
  }
  return channels / block;
}

int64_t output_size(int axis, int64_t size, int64_t kernel, const ConvSettings& options) {
  const std::string_view name = axis == 0 ? "height" : "width";
  if (size < 1) fail("x has ", name, " 0; only its batch and its channels may be empty");
  check_range(kernel, 1, axis == 0 ? "the kernel's height" : "the kernel's width");
  const int64_t span = (kernel - 1) * options.dilation[axis] + 1;
  const int64_t padding = options.padding_before[axis] + options.padding_after[axis];
  if (options.transposed) {
    const int64_t full = (size - 1) * options.stride[axis] + span + options.output_padding[axis];
    if (full <= padding) fail("padding crops ", padding, " from an output of ", name, ' ', full);
    return full - padding;
  }
  if (size + padding < span) {
    fail("the kernel spans a ", name, " of ", span, ", but x with its padding has ",
         size + padding);
  }
  return ((size + padding - span) / options.stride[axis] + 1) * options.shuffle;
}

}  // namespace

Dims conv2d_shape(const Dims& input, const Dims& weight, const ConvOptions& options) {
  return detail::convolved_shape(input, weight, options);
}

detail::ConvSettings::ConvSettings(const ConvOptions& options)
    : stride(options.stride),
      padding_before(options.padding_before),
      padding_after(options.padding_after),
      dilation(options.dilation),
      groups(options.groups),
      padding_mode(options.padding_mode),
      transposed(options.transposed),
      output_padding(options.output_padding),
      shuffle(options.shuffle),
      shuffle_order(options.shuffle_order),
      winograd(options.winograd) {}

Shape detail::convolved_shape(const Shape& input, const Shape& weight,
                              const ConvSettings& options) {
  if (input.size() != 4) fail("x has shape ", input, "; it must be (N, C, H, W)");
  if (weight.size() != 4) fail("weight has shape ", weight, "; it must have 4 dimensions");
  for (const Shape* shape : {&input, &weight}) {
    if (std::ranges::min(*shape) < 0 || std::ranges::max(*shape) > kMostSide) {
      fail("shape ", *shape, " must have sizes from 0 to ", kMostSide);
    }
  }
  check_options(options);
  return {input[0], output_channels(input, weight, options),
          output_size(0, input[2], weight[2], options),
          output_size(1, input[3], weight[3], options)};
}

namespace detail {
namespace {

// Output o takes kernel index k from input (o + padding − k · dilation) / stride, where that is
// whole. So the phase (o + padding) mod stride decides its taps.
std::vector<SlidingWindow> transposed_windows(SlidingWindow blank, int64_t kernel, int64_t stride,
                                              int64_t dilation, int64_t padding) {
  const int64_t period = stride / std::gcd(stride, dilation);
  blank.step = stride;
  blank.dilation = dilation * period / stride;
  std::vector<SlidingWindow> phases;
  for (int64_t k = 0; k < std::min(kernel, period); ++k) {
    SlidingWindow& window = phases.emplace_back(blank);
    const int64_t count = ceil_div(kernel - k, period);
    const int64_t last = k + (count - 1) * period;
    window.taps = {count, last, -period, 1};
    window.start = -(last * dilation / stride);
    window.origin = k * dilation % stride - padding;
  }
  std::ranges::sort(phases, {}, &SlidingWindow::origin);

  std::vector<SlidingWindow> windows;
  int64_t next = -padding;
  const auto skip_to = [&](int64_t origin) {
    if (origin == next) return;
    SlidingWindow& bias_only = windows.emplace_back(blank);
    bias_only.origin = next;
    bias_only.block = bias_only.taps.phases = origin - next;
  };
  for (const SlidingWindow& phase : phases) {
    skip_to(phase.origin);
    next = phase.origin + 1;
    if (!windows.empty()) {
      SlidingWindow& before = windows.back();
      if (before.taps.count == phase.taps.count && before.start == phase.start &&
          before.taps.first + before.block == phase.taps.first) {
        before.taps.phases = ++before.block;
        continue;
      }
    }
    windows.push_back(phase);
  }
  skip_to(stride - padding);
  return windows;
}

}  // namespace

int64_t SlidingWindow::source(int64_t index) const {
  if (index >= 0 && index < size) return index;
  if (mode == PaddingMode::zeros || index < padded.begin || index >= padded.end) return kZeros;
  if (mode == PaddingMode::circular) return floor_mod(index, size);
  if (mode == PaddingMode::replicate || size == 1) return index < 0 ? 0 : size - 1;
  const int64_t folded = floor_mod(index, 2 * (size - 1));
  return std::min(folded, 2 * (size - 1) - folded);
}

Range SlidingWindow::positions(Range outputs, int64_t tile) const {
  const int64_t begin = std::max<int64_t>(floor_div(outputs.begin - origin - block, step) + 1, 0);
  const int64_t end = floor_div(outputs.end - 1 - origin, step) + 1;
  if (outputs.size() == 0 || begin >= end) return {};
  return {begin / tile * tile, round_up(end, tile)};
}

Range SlidingWindow::reach(Range positions) const {
  if (positions.size() == 0 || taps.count == 0) return {};
  return {start + positions.begin * stride,
          start + (positions.end - 1) * stride + (taps.count - 1) * dilation + 1};
}

Range SlidingWindow::sources(Range indices) const {
  Range found{std::clamp<int64_t>(indices.begin, 0, size),
              std::clamp<int64_t>(indices.end, 0, size)};
  if (mode == PaddingMode::zeros) return found;
  for (const Range side : {Range{indices.begin, std::min<int64_t>(indices.end, 0)},
                           Range{std::max(indices.begin, size), indices.end}}) {
    // Every mode repeats itself within twice the size.
    const int64_t begin = std::max(side.begin, padded.begin);
    const int64_t end = std::min({side.end, padded.end, begin + 2 * size});
    for (int64_t index = begin; index < end; ++index)
      found = hull(found, {source(index), source(index) + 1});
  }
  return found;
}

std::vector<SlidingWindow> windows_of(int axis, int64_t input_size, int64_t kernel_size,
                                      const ConvSettings& options) {
  SlidingWindow window{.taps = {}, .size = input_size, .padded = {}, .mode = options.padding_mode};
  const int64_t before = options.padding_before[axis];
  const int64_t dilation = options.dilation[axis];
  if (options.transposed) {
    // A single input has no stride, and a long one would only add empty phases.
    const int64_t whole = (kernel_size - 1) * dilation + 1 + options.output_padding[axis];
    const int64_t stride = std::min(options.stride[axis], input_size == 1 ? whole : kMostSetting);
    return transposed_windows(window, kernel_size, stride, dilation, before);
  }
  window.taps.count = kernel_size;
  window.start = -before;
  window.stride = options.stride[axis];
  window.dilation = kernel_size == 1 ? 1 : dilation;
  window.step = window.block = options.shuffle;
  window.padded = {-before, input_size + options.padding_after[axis]};
  return {window};
}

}  // namespace detail
}  // namespace bandloom
