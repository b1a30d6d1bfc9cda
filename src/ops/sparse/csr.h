// The form through which every matrix passes on its way into a layout, and out of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "bandloom/buffer.h"
#include "bandloom/sparse.h"

namespace bandloom::detail {

/// Kernels read whole vectors, up to this far past the last value.
inline constexpr int64_t kValueSlack = 256;

/// The columns of each row ascend strictly, and no value is zero.
struct Csr {
  DType dtype = DType::f32;
  int64_t rows = 0;
  int64_t columns = 0;
  std::vector<int64_t> offsets;
  Buffer index_buffer;
  Buffer values;

  /// With no row yet, and room for `capacity` entries.
  Csr(DType value_type, const Dims& shape, int64_t capacity);

  int64_t count() const { return offsets.back(); }
  int32_t* indices() const { return reinterpret_cast<int32_t*>(index_buffer.data()); }
  std::span<const int32_t> indices_of(int64_t row) const {
    return {indices() + offsets[row], indices() + offsets[row + 1]};
  }
};

/// Two sizes, within the limit.
void check_sparse_shape(const Dims& shape);

/// Calls `visit` with a zero of the unsigned type that is as wide as `dtype`.
template <class Visit>
auto with_bits_of(DType dtype, const Visit& visit) {
  if (size_of(dtype) == 2) return visit(uint16_t{});
  return size_of(dtype) == 4 ? visit(uint32_t{}) : visit(uint64_t{});
}

template <class Bits>
Bits bits_at(const std::byte* address) {
  Bits bits;
  std::memcpy(&bits, address, sizeof(bits));
  return bits;
}

/// Of a float. Magnitudes order as these integers do, with NaNs last.
template <class Bits>
constexpr Bits magnitude_of(Bits bits) {
  return bits & (static_cast<Bits>(-1) >> 1U);
}

}  // namespace bandloom::detail
