// Copies between matrices of any strides and types. Packing, loading rows and storing tiles are
// all this, so the product kernels see one layout.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "bandloom/cpu.h"
#include "core/views.h"

namespace bandloom::detail {

/// Signed 16-bit integers, which no public tensor has.
inline constexpr DType kWords = DType::u16;

/// Strides are in bytes. The size is given where the matrix is used.
template <class Byte>
struct MatrixOf {
  Byte* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 0;

  MatrixOf from(int64_t row, int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
  MatrixOf transposed() const { return {data, column_stride, row_stride}; }
  operator MatrixOf<const std::byte>() const
    requires(!std::is_const_v<Byte>)
  {
    return {data, row_stride, column_stride};
  }
};
using Matrix = MatrixOf<std::byte>;
using ConstMatrix = MatrixOf<const std::byte>;

/// Of a view with two axes. An empty one may be null, which takes no offset, so it has no strides.
inline ConstMatrix matrix_of(const InlineConstView& view) {
  const InlineLayout& layout = view.layout;
  if (layout.shape[0] == 0 || layout.shape[1] == 0) return {};
  return {static_cast<const std::byte*>(view.data), layout.byte_strides[0], layout.byte_strides[1]};
}

/// Copies elements of 1, 2 or 4 bytes bit for bit.
using MoveKernel = void (*)(ConstMatrix from, Matrix to, int64_t rows, int64_t columns);
MoveKernel move_kernel(Isa isa, int64_t element_size);

/// From 8 bits, the zero point is subtracted; i8 to u8 adds 128 instead. To 8 bits, values are
/// divided by the scale and rounded before it is added.
struct Conversion {
  DType from = DType::f32;
  DType to = DType::f32;
  int32_t zero_point = 0;
  float scale = 1;
  bool adds = false;  ///< to what an f32 destination holds
};

/// Both matrices have gapless rows.
using ConvertKernel = void (*)(const Conversion& conversion, ConstMatrix from, Matrix to,
                               int64_t rows, int64_t columns);
/// Null if the bits stay as they are.
ConvertKernel convert_kernel(Isa isa, const Conversion& conversion);

class Converter {
 public:
  Converter() = default;
  Converter(Isa isa, const Conversion& conversion);

  void operator()(ConstMatrix from, Matrix to, int64_t rows, int64_t columns) const;

 private:
  void convert_piece(ConstMatrix from, Matrix to, int64_t rows, int64_t columns) const;

  Conversion conversion_;
  ConvertKernel convert_ = nullptr;
  MoveKernel move_source_ = nullptr;
  MoveKernel move_result_ = nullptr;
};

}  // namespace bandloom::detail
