#include "bandloom/tensor.h"

#include <numeric>
#include <utility>

#include "core/checks.h"
#include "core/dtypes.h"

namespace bandloom {
namespace {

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
  return detail::facts_of(dtype).name;
}

// NOLINTBEGIN(performance-unnecessary-value-param): these signatures are released.
Layout Layout::contiguous(DType dtype, Dims shape) {
  return detail::InlineLayout::contiguous(dtype, shape);
}

Layout Layout::channels_last(DType dtype, Dims shape) {
  return detail::InlineLayout::channels_last(dtype, shape);
}

Layout Layout::like(const Layout& model, DType dtype, Dims shape) {
  return detail::InlineLayout::like(model, dtype, shape);
}
// NOLINTEND(performance-unnecessary-value-param)

Layout Layout::strided(DType dtype, Dims shape, Dims element_strides) {
  for (int64_t& stride : element_strides) stride *= size_of(dtype);
  Layout layout{dtype, std::move(shape), std::move(element_strides)};
  detail::check_layout(layout, "an array");
  return layout;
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
