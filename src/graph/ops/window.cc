#include "graph/ops/window.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace bandloom::graph {
namespace {

constexpr int64_t kMostSetting = 1 << 20;

Dims setting(const Node& node, const char* name, Dims otherwise, int64_t least) {
  const size_t count = otherwise.size();
  Dims values = node.get(name, std::move(otherwise));
  if (values.size() != count) fail(name, " is ", values, "; it must have ", count, " entries");
  if (std::ranges::min(values) < least || std::ranges::max(values) > kMostSetting) {
    fail(name, " is ", values, "; each must be from ", least, " to ", kMostSetting);
  }
  return values;
}

void share_padding(WindowAxis& axis, int64_t total, bool more_after) {
  axis.before = total < 0 ? 0 : more_after ? total / 2 : total - total / 2;
  axis.after = total - axis.before;
}

void slide(WindowAxis& axis, int64_t size, const std::string& mode, bool rounds_up) {
  if (mode.starts_with("SAME")) {
    const int64_t covered = (detail::ceil_div(size, axis.stride) - 1) * axis.stride + axis.span();
    share_padding(axis, std::max<int64_t>(covered - size, 0), mode == "SAME_UPPER");
  }
  const int64_t room = size + axis.before + axis.after - axis.span();
  axis.output = detail::floor_div(room + (rounds_up ? axis.stride - 1 : 0), axis.stride) + 1;
  // A last window never starts in the padding.
  if (rounds_up && (axis.output - 1) * axis.stride >= size + axis.before) --axis.output;
  if (axis.output < 1) {
    fail("its window spans ", axis.span(), ", but its input has ", size + axis.before + axis.after,
         " with the padding; the picture is too small");
  }
}

void spread(WindowAxis& axis, int64_t size, const std::string& mode, int64_t extra,
            int64_t wanted) {
  const int64_t full = (size - 1) * axis.stride + axis.span() + extra;
  if (wanted == 0 && mode.starts_with("SAME")) wanted = size * axis.stride;
  if (wanted != 0) share_padding(axis, full - wanted, mode == "SAME_UPPER");
  axis.output = full - axis.before - axis.after;
  axis.after -= extra;
  if (axis.output < 1) fail("its padding crops all of an output of size ", full);
}

}  // namespace

Range WindowAxis::taps_within(int64_t start, Range indices) const {
  const auto taps_before = [&](int64_t index) {
    return std::min(detail::ceil_div(std::max<int64_t>(index - start, 0), dilation), kernel);
  };
  return {taps_before(indices.begin), taps_before(indices.end)};
}

int64_t WindowAxis::divisor(int64_t position, int64_t size, bool counts_padding) const {
  const Range counted = counts_padding ? Range{-before, size + after} : Range{0, size};
  return std::max<int64_t>(taps_within(position * stride - before, counted).size(), 1);
}

std::vector<WindowAxis> window_of(const Call& call) {
  const Node& node = call.node;
  const int count = call.rank() - 2;
  if (count < 1 || product(call.shape(), 2, call.rank()) == 0) {
    fail("its input has shape ", call.shape(), "; it must be (N, C, ...), with no empty side");
  }
  Dims kernel(count, 0);
  if (node.has_input(1)) {
    if (call.rank(1) != call.rank()) {
      fail("its input has shape ", call.shape(), ", but its weight has ", call.shape(1));
    }
    kernel.assign(call.shape(1).begin() + 2, call.shape(1).end());
  }
  const Dims named = setting(node, "kernel_shape", kernel, 1);
  if (node.has_input(1) && named != kernel) fail("kernel_shape is not that of ", call.shape(1));
  const Dims strides = setting(node, "strides", Dims(count, 1), 1);
  const Dims dilations = setting(node, "dilations", Dims(count, 1), 1);
  Dims pads = setting(node, "pads", Dims(2 * size_t{1} * count, 0), 0);
  const Dims extra = setting(node, "output_padding", Dims(count, 0), 0);
  Dims wanted = node.get("output_shape", Dims(count, 0));
  if (std::ssize(wanted) == call.rank()) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (std::ssize(wanted) != count) fail("output_shape ", wanted, " does not suit ", call.shape());
  checked_layout(DType::u8, wanted);
  const std::string mode = node.text("auto_pad", "NOTSET");
  if (mode == "VALID") {
    std::ranges::fill(pads, 0);
  } else if (mode != "NOTSET" && mode != "SAME_UPPER" && mode != "SAME_LOWER" && !mode.empty()) {
    fail("auto_pad is ", shown(mode), ", which ONNX does not have");
  }

  std::vector<WindowAxis> axes(count);
  for (int i = 0; i < count; ++i) {
    axes[i] = {named[i], strides[i], dilations[i], pads[i], pads[count + i]};
    if (node.op == "ConvTranspose") {
      spread(axes[i], call.shape()[2 + i], mode, extra[i], wanted[i]);
    } else {
      slide(axes[i], call.shape()[2 + i], mode, node.integer("ceil_mode", 0) != 0);
    }
  }
  return axes;
}

Dims output_shape(const Call& call, int64_t channels) {
  const std::vector<WindowAxis> window = window_of(call);
  Dims shape{call.shape()[0], channels};
  for (const WindowAxis& axis : window) shape.push_back(axis.output);
  return shape;
}

}  // namespace bandloom::graph
