#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)
namespace bandloom {

/// i8 and i32 are for products and models, and those after them for models only.
enum class DType : uint8_t { f32, f16, bf16, f64, u8, u16, i8, i32, i16, i64, u32, u64, boolean };

constexpr int64_t size_of(DType dtype) {
  switch (dtype) {
    case DType::u8:
    case DType::i8:
    case DType::boolean:
      return 1;
    case DType::f32:
    case DType::i32:
    case DType::u32:
      return 4;
    case DType::f64:
    case DType::i64:
    case DType::u64:
      return 8;
    default:
      return 2;
  }
}

std::string_view name_of(DType dtype);

using Dims = std::vector<int64_t>;

/// The half-open interval [begin, end).
struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  bool operator==(const Range&) const = default;
};

/// A box in a tensor: one range per axis.
using Region = std::vector<Range>;

/// Where a tensor's elements lie, relative to its first. Strides may be negative, zero or
/// unaligned.
struct Layout {
  DType dtype = DType::f32;
  Dims shape;
  Dims byte_strides;

  /// Row-major: the last axis is contiguous.
  static Layout contiguous(DType dtype, Dims shape);
  /// The shape is (N, C, ...), and C is innermost in memory.
  static Layout channels_last(DType dtype, Dims shape);
  static Layout strided(DType dtype, Dims shape, Dims element_strides);
  /// A gapless layout whose axes lie in memory in the order of `model`'s, of the same rank.
  static Layout like(const Layout& model, DType dtype, Dims shape);

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t element_count() const;
  /// Bytes of the elements alone, which is what a gapless layout needs.
  int64_t byte_count() const;
  bool operator==(const Layout&) const = default;
};

/// A tensor that is only read. `data` is the address of element (0, ..., 0).
struct ConstView {
  const void* data = nullptr;
  Layout layout;

  ConstView slice(const Region& region) const;
};

/// A tensor that may be written.
struct View {
  void* data = nullptr;
  Layout layout;

  View slice(const Region& region) const;
  operator ConstView() const { return {data, layout}; }
};

}  // namespace bandloom
#pragma GCC visibility pop
