#include "core/views.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "core/checks.h"

namespace bandloom::detail {
namespace {

// Axes, from the outermost to the innermost.
using Order = InlineVector<int, kInlineRank>;

Order axes_in_order(size_t rank) {
  Order order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

InlineLayout gapless(DType dtype, const Shape& shape, const Order& order) {
  InlineLayout layout{dtype, shape, Shape(order.size())};
  check_layout(layout, "an array");
  int64_t stride = size_of(dtype);
  for (size_t i = order.size(); i-- > 0;) {
    layout.byte_strides[order[i]] = stride;
    stride *= std::max<int64_t>(shape[order[i]], 1);
  }
  return layout;
}

}  // namespace

InlineLayout InlineLayout::contiguous(DType dtype, const Shape& shape) {
  return gapless(dtype, shape, axes_in_order(shape.size()));
}

InlineLayout InlineLayout::channels_last(DType dtype, const Shape& shape) {
  if (shape.size() < 2) fail("channels last needs a shape (N, C, ...), not ", shape);
  Order order = axes_in_order(shape.size());
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return gapless(dtype, shape, order);
}

InlineLayout InlineLayout::like(const InlineLayout& model, DType dtype, const Shape& shape) {
  if (shape.size() != model.byte_strides.size()) {
    fail("shape ", shape, " must have the rank of ", model.shape);
  }
  // An axis of size 1 or stride 0 says nothing about the order, so it keeps its place and the
  // others are sorted around it.
  const auto telling = [&](int axis) {
    return model.shape[axis] > 1 && model.byte_strides[axis] != 0;
  };
  const auto stride = [&](int axis) { return std::abs(model.byte_strides[axis]); };
  Order order = axes_in_order(shape.size());
  bool reordered = false;
  for (size_t i = 0; i < order.size(); ++i) {
    for (size_t j = i + 1; j < order.size() && telling(order[i]); ++j) {
      if (telling(order[j]) && stride(order[j]) > stride(order[i])) {
        std::swap(order[i], order[j]);
        reordered = true;
      }
    }
  }
  // Axes of size 1 can hide channels last behind another order that fits the strides too.
  if (reordered && model.rank() >= 3 && telling(1)) {
    Order last = axes_in_order(shape.size());
    std::rotate(last.begin() + 1, last.begin() + 2, last.end());
    Order told;
    std::ranges::copy_if(last, std::back_inserter(told), telling);
    if (std::ranges::is_sorted(told, std::greater{}, stride)) order = last;
  }
  return gapless(dtype, shape, order);
}

bool is_contiguous(const InlineLayout& layout) {
  int64_t stride = size_of(layout.dtype);
  for (int axis = layout.rank() - 1; axis >= 0; stride *= layout.shape[axis--]) {
    if (layout.shape[axis] > 1 && layout.byte_strides[axis] != stride) return false;
  }
  return true;
}

Layout permuted(const Layout& layout, const Dims& order) {
  Layout result{layout.dtype, {}, {}};
  for (const int64_t axis : order) {
    result.shape.push_back(layout.shape[axis]);
    result.byte_strides.push_back(layout.byte_strides[axis]);
  }
  return result;
}

}  // namespace bandloom::detail
