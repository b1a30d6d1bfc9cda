#include "graph/constant.h"

#include <hwy/base.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <type_traits>
#include <utility>

#include "core/checks.h"
#include "core/dtypes.h"
#include "core/element.h"

namespace bandloom::graph {
namespace {

using detail::fail;
using detail::is_half;

// The 16-bit floats are left to the caller.
template <class Visit>
void with_type(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::f64:
      return visit(double{});
    case DType::u8:
    case DType::boolean:
      return visit(uint8_t{});
    case DType::u16:
      return visit(uint16_t{});
    case DType::u32:
      return visit(uint32_t{});
    case DType::u64:
      return visit(uint64_t{});
    case DType::i8:
      return visit(int8_t{});
    case DType::i16:
      return visit(int16_t{});
    case DType::i32:
      return visit(int32_t{});
    case DType::i64:
      return visit(int64_t{});
    default:
      return visit(float{});
  }
}

template <class To, class From>
To cast(From value) {
  if constexpr (std::is_floating_point_v<From> && !std::is_floating_point_v<To>) {
    if (std::abs(value) < 0x1p63) return static_cast<To>(static_cast<int64_t>(value));
    return std::abs(value) <= 0x1p64 ? static_cast<To>(static_cast<Wide>(value)) : 0;
  } else {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): int8 is a number here.
    return static_cast<To>(value);
  }
}

template <class Number>
std::vector<Number> all_of(const ConstView& view) {
  std::vector<Number> values(view.layout.element_count());
  load_run(view.layout.dtype, view.data, size_of(view.layout.dtype), std::ssize(values),
           values.data());
  return values;
}

}  // namespace

Constant::Constant(Layout contiguous) : layout(std::move(contiguous)), data(layout.byte_count()) {}

ConstantPtr copy_of(const ConstView& view) {
  auto copy = std::make_shared<Constant>(Layout::contiguous(view.layout.dtype, view.layout.shape));
  copy_view(view, copy->view());
  return copy;
}

ConstantPtr make_constant(DType dtype, Dims shape, const std::vector<double>& values) {
  auto constant = std::make_shared<Constant>(Layout::contiguous(dtype, std::move(shape)));
  store_run(dtype, values.data(), constant->count(), constant->data.data());
  return constant;
}

ConstantPtr make_constant(const Dims& values) {
  return copy_of({values.data(), Layout::contiguous(DType::i64, {std::ssize(values)})});
}

std::vector<double> reals_of(const ConstView& view) {
  return all_of<double>(view);
}

std::vector<float> floats_of(const ConstView& view) {
  const std::vector<double> values = reals_of(view);
  return {values.begin(), values.end()};
}

Dims integers_of(const ConstView& view) {
  if (!detail::is_integer(view.layout.dtype)) {
    fail<TypeError>("sizes, axes and indices must be integers, not ", view.layout.dtype);
  }
  const std::vector<Wide> values = all_of<Wide>(view);
  return {values.begin(), values.end()};
}

template <class Number>
void load_run(DType dtype, const void* from, int64_t stride, int64_t count, Number* to) {
  const auto* bytes = static_cast<const std::byte*>(from);
  if (is_half(dtype)) {
    for (int64_t i = 0; i < count; ++i) {
      to[i] = cast<Number>(detail::load_element(bytes + i * stride, dtype));
    }
    return;
  }
  with_type(dtype, [&](auto value) {
    for (int64_t i = 0; i < count; ++i) {
      std::memcpy(&value, bytes + i * stride, sizeof(value));
      to[i] = cast<Number>(value);
    }
  });
}

template <class Number>
void store_run(DType dtype, const Number* from, int64_t count, void* to) {
  auto* bytes = static_cast<std::byte*>(to);
  if (is_half(dtype)) {
    for (int64_t i = 0; i < count; ++i) {
      detail::store_element(static_cast<double>(from[i]), bytes + 2 * i, dtype);
    }
  } else if (dtype == DType::boolean) {
    for (int64_t i = 0; i < count; ++i) bytes[i] = static_cast<std::byte>(from[i] != 0);
  } else {
    with_type(dtype, [&](auto value) {
      for (int64_t i = 0; i < count; ++i) {
        value = cast<decltype(value)>(from[i]);
        std::memcpy(bytes + i * sizeof(value), &value, sizeof(value));
      }
    });
  }
}

template void load_run(DType, const void*, int64_t, int64_t, double*);
template void load_run(DType, const void*, int64_t, int64_t, Wide*);
template void store_run(DType, const double*, int64_t, void*);
template void store_run(DType, const Wide*, int64_t, void*);

DType dtype_from_onnx(int64_t code) {
  const auto* found = std::ranges::find(detail::kDTypes, code, &detail::DTypeFacts::onnx_code);
  if (found != detail::kDTypes.end()) return found->dtype;
  const char* const kind = code == 8                  ? "string"
                           : code == 14 || code == 15 ? "complex"
                           : code > 16 && code < 27   ? "8-bit float, or under 8 bits"
                                                      : "unknown";
  fail<TypeError>("element type ", code, " (", kind, ") is not supported");
}

int64_t onnx_code_of(DType dtype) {
  return detail::facts_of(dtype).onnx_code;
}

}  // namespace bandloom::graph
