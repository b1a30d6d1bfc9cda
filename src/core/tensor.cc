#include "bandloom/tensor.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "core/checks.h"

namespace bandloom {
namespace {

std::vector<int> axes_in_order(size_t rank) {
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

// `order` lists the axes from the outermost to the innermost.
Layout gapless(DType dtype, Dims shape, const std::vector<int>& order) {
  Layout layout{dtype, std::move(shape), Dims(order.size())};
  detail::check_layout(layout, "an array");
  int64_t stride = size_of(dtype);
  for (size_t i = order.size(); i-- > 0;) {
    layout.byte_strides[order[i]] = stride;
    stride *= std::max<int64_t>(layout.shape[order[i]], 1);
  }
  return layout;
}

// Narrows `layout` to `region`, and returns the offset of its new first element.
int64_t narrow(Layout& layout, const Region& region) {
  detail::check_region(region, layout.shape);
  int64_t offset = 0;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    offset += region[axis].begin * layout.byte_strides[axis];
    layout.shape[axis] = region[axis].size();
  }
  return offset;
}

}  // namespace

std::string_view name_of(DType dtype) {
  constexpr std::array<std::string_view, 13> kNames{
      "float32", "float16", "bfloat16", "float64", "uint8",  "uint16", "int8",
      "int32",   "int16",   "int64",    "uint32",  "uint64", "bool"};
  return kNames.at(static_cast<size_t>(dtype));
}

Layout Layout::contiguous(DType dtype, Dims shape) {
  const std::vector<int> order = axes_in_order(shape.size());
  return gapless(dtype, std::move(shape), order);
}

Layout Layout::channels_last(DType dtype, Dims shape) {
  if (shape.size() < 2) detail::fail("channels last needs a shape (N, C, ...), not ", shape);
  std::vector<int> order = axes_in_order(shape.size());
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return gapless(dtype, std::move(shape), order);
}

Layout Layout::strided(DType dtype, Dims shape, Dims element_strides) {
  for (int64_t& stride : element_strides) stride *= size_of(dtype);
  Layout layout{dtype, std::move(shape), std::move(element_strides)};
  detail::check_layout(layout, "an array");
  return layout;
}

Layout Layout::like(const Layout& model, DType dtype, Dims shape) {
  if (shape.size() != model.byte_strides.size()) {
    detail::fail("shape ", shape, " must have the rank of ", model.shape);
  }
  // An axis of size 1 or stride 0 says nothing about the order, so it keeps its place and the
  // others are sorted around it.
  const auto telling = [&](int axis) {
    return model.shape[axis] > 1 && model.byte_strides[axis] != 0;
  };
  const auto stride = [&](int axis) { return std::abs(model.byte_strides[axis]); };
  std::vector<int> order = axes_in_order(shape.size());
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
    std::vector<int> last = axes_in_order(shape.size());
    std::rotate(last.begin() + 1, last.begin() + 2, last.end());
    std::vector<int> told = last;
    std::erase_if(told, [&](int axis) { return !telling(axis); });
    if (std::ranges::is_sorted(told, std::greater{}, stride)) order = last;
  }
  return gapless(dtype, std::move(shape), order);
}

int64_t Layout::element_count() const {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies{});
}

int64_t Layout::byte_count() const {
  return element_count() * size_of(dtype);
}

ConstView ConstView::slice(const Region& region) const {
  ConstView part = *this;
  part.data = static_cast<const std::byte*>(data) + narrow(part.layout, region);
  return part;
}

View View::slice(const Region& region) const {
  View part = *this;
  part.data = static_cast<std::byte*>(data) + narrow(part.layout, region);
  return part;
}

}  // namespace bandloom
