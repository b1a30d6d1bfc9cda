// The library's own forms of `Dims`, `Layout` and the views, which copy without allocating.
#pragma once

#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "bandloom/tensor.h"
#include "core/inline_vector.h"

namespace bandloom::detail {

inline constexpr size_t kInlineRank = 8;

using Shape = InlineVector<int64_t, kInlineRank>;

struct InlineLayout {
  DType dtype = DType::f32;
  Shape shape;
  Shape byte_strides;

  InlineLayout() = default;
  InlineLayout(DType type, Shape sizes, Shape strides)
      : dtype(type), shape(std::move(sizes)), byte_strides(std::move(strides)) {}
  InlineLayout(const Layout& layout)
      : dtype(layout.dtype), shape(layout.shape), byte_strides(layout.byte_strides) {}
  operator Layout() const { return {dtype, shape, byte_strides}; }

  /// These are as those of `Layout`.
  static InlineLayout contiguous(DType dtype, const Shape& shape);
  static InlineLayout channels_last(DType dtype, const Shape& shape);
  static InlineLayout like(const InlineLayout& model, DType dtype, const Shape& shape);

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t element_count() const {
    int64_t count = 1;
    for (const int64_t size : shape) count *= size;
    return count;
  }
  int64_t byte_count() const { return element_count() * size_of(dtype); }
  bool operator==(const InlineLayout&) const = default;
};

template <class Data>
struct InlineViewOf {
  Data* data = nullptr;
  InlineLayout layout;

  InlineViewOf() = default;
  InlineViewOf(Data* first, InlineLayout places) : data(first), layout(std::move(places)) {}
  /// From any view whose elements may be used as ours.
  template <class Other>
    requires std::is_convertible_v<decltype(Other::data), Data*>
  InlineViewOf(const Other& view) : data(view.data), layout(view.layout) {}
  operator ConstView() const { return {data, layout}; }
  operator View() const
    requires(!std::is_const_v<Data>)
  {
    return {data, layout};
  }
};
using InlineView = InlineViewOf<void>;
using InlineConstView = InlineViewOf<const void>;

/// Empty if there is none.
using Residual = std::optional<InlineConstView>;

/// The bytes that the elements span, from the address of the first. There is at least one element.
inline Range byte_extent(const InlineLayout& layout) {
  Range extent{0, size_of(layout.dtype)};
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const int64_t reach = (layout.shape[axis] - 1) * layout.byte_strides[axis];
    (reach < 0 ? extent.begin : extent.end) += reach;
  }
  return extent;
}

bool is_contiguous(const InlineLayout& layout);
/// Axis i of the result is axis `order[i]` of `layout`.
Layout permuted(const Layout& layout, const Dims& order);

}  // namespace bandloom::detail
