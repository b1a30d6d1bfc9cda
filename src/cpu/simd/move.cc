// Copies a matrix: by rows, by transposing in registers, or one element at a time.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "cpu/simd/dispatch.h"
#include "cpu/simd/matrix.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/move.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace bandloom::detail::HWY_NAMESPACE {
namespace {

template <int64_t kBytes>
void move_each(ConstMatrix from, Matrix to, int64_t rows, int64_t columns) {
  if (rows > columns) {
    from = from.transposed();
    to = to.transposed();
    std::swap(rows, columns);
  }
  // Pieces, so that the lines of a strided side are still in L1 for its next row.
  constexpr int64_t kPiece = 128;
  for (int64_t first = 0; first < columns; first += kPiece) {
    const int64_t count = std::min(kPiece, columns - first);
    for (int64_t row = 0; row < rows; ++row) {
      const std::byte* source = from.from(row, first).data;
      std::byte* result = to.from(row, first).data;
      HWY_UNROLL(4)
      for (int64_t i = 0; i < count; ++i) {
        std::memcpy(result + i * to.column_stride, source + i * from.column_stride, kBytes);
      }
    }
  }
}

// A row of kBytes to 2·kBytes is two copies that overlap.
template <int64_t kBytes>
void move_short_rows(ConstMatrix from, Matrix to, int64_t rows, int64_t bytes) {
  if (bytes == kBytes) {
    HWY_UNROLL(4)
    for (int64_t row = 0; row < rows; ++row, from = from.from(1, 0), to = to.from(1, 0)) {
      std::memcpy(to.data, from.data, kBytes);
    }
    return;
  }
  for (int64_t row = 0; row < rows; ++row, from = from.from(1, 0), to = to.from(1, 0)) {
    std::memcpy(to.data, from.data, kBytes);
    std::memcpy(to.data + bytes - kBytes, from.data + bytes - kBytes, kBytes);
  }
}

void move_rows(ConstMatrix from, Matrix to, int64_t rows, int64_t bytes) {
  if (from.row_stride == bytes && to.row_stride == bytes) {
    std::memcpy(to.data, from.data, rows * bytes);
    return;
  }
  if (bytes < 4) return move_short_rows<2>(from, to, rows, bytes);
  if (bytes < 8) return move_short_rows<4>(from, to, rows, bytes);
  if (bytes < 16) return move_short_rows<8>(from, to, rows, bytes);
  if (bytes < 32) return move_short_rows<16>(from, to, rows, bytes);
  if (bytes < kVectorBytes) return move_short_rows<32>(from, to, rows, bytes);
  const hn::ScalableTag<uint8_t> d;
  for (int64_t row = 0; row < rows; ++row, from = from.from(1, 0), to = to.from(1, 0)) {
    const auto* source = reinterpret_cast<const uint8_t*>(from.data);
    auto* result = reinterpret_cast<uint8_t*>(to.data);
    for (int64_t at = 0; at + kVectorBytes < bytes; at += kVectorBytes) {
      hwy::Prefetch(source + at + 2 * from.row_stride);
      hn::StoreU(hn::LoadU(d, source + at), d, result + at);
    }
    hn::StoreU(hn::LoadU(d, source + bytes - kVectorBytes), d, result + bytes - kVectorBytes);
  }
}

// Transposes between a few long `lines`, which take whole vectors, and many short `pixels`, which
// take 128-bit blocks. The last square of each axis overlaps the one before.
template <class T, bool kFromLines>
void transpose(const std::byte* from, std::byte* to, int64_t line_stride, int64_t pixel_stride,
               int64_t lines, int64_t pixels) {
  const hn::ScalableTag<T> d;
  const hn::Full128<T> block;
  constexpr int64_t kSide = kBlockLanes<T>;
  constexpr int64_t kLength = kLanes<decltype(d)>;
  for (int64_t next_line = 0; next_line < lines; next_line += kSide) {
    const int64_t line = std::min(next_line, lines - kSide);
    for (int64_t next_pixel = 0; next_pixel < pixels; next_pixel += kLength) {
      const int64_t pixel = std::min(next_pixel, pixels - kLength);
      const int64_t in_lines = line * line_stride + pixel * int64_t{sizeof(T)};
      const int64_t in_pixels = pixel * pixel_stride + line * int64_t{sizeof(T)};
      hn::Vec<decltype(d)> v[kSide];
      HWY_UNROLL(16)
      for (int64_t i = 0; i < kSide; ++i) {
        // The hardware does not foresee the jump to the next lines.
        hwy::Prefetch((kFromLines ? from : to) + in_lines + (kSide + i) * line_stride);
        if constexpr (kFromLines) {
          v[i] = hn::LoadU(d, reinterpret_cast<const T*>(from + in_lines + i * line_stride));
        } else {
          v[i] = join_blocks(d, [&](int64_t b) BANDLOOM_INLINE_LAMBDA {
            return hn::LoadU(block, reinterpret_cast<const T*>(from + in_pixels +
                                                               (b * kSide + i) * pixel_stride));
          });
        }
      }
      transpose_in_blocks(d, v);
      HWY_UNROLL(16)
      for (int64_t i = 0; i < kSide; ++i) {
        if constexpr (kFromLines) {
          split_blocks(v[i], [&](int64_t b, auto part) BANDLOOM_INLINE_LAMBDA {
            hn::StoreU(part, block,
                       reinterpret_cast<T*>(to + in_pixels + (b * kSide + i) * pixel_stride));
          });
        } else {
          hn::StoreU(v[i], d, reinterpret_cast<T*>(to + in_lines + i * line_stride));
        }
      }
    }
  }
}

template <class T>
void move(ConstMatrix from, Matrix to, int64_t rows, int64_t columns) {
  constexpr int64_t kSize = sizeof(T);
  if (rows == 0 || columns == 0) return;
  if (columns == 1 || (rows > 1 && from.row_stride == kSize)) {
    from = from.transposed();
    to = to.transposed();
    std::swap(rows, columns);
  }
  if (from.column_stride == kSize && columns > 1) {
    if (to.column_stride == kSize) return move_rows(from, to, rows, columns * kSize);
    constexpr int64_t kLength = kVectorBytes / kSize;
    const bool can_read_lines = rows >= kBlockLanes<T> && columns >= kLength;
    const bool can_write_lines = columns >= kBlockLanes<T> && rows >= kLength;
    // The side with the longer stride gets the whole vectors, so that few of its lines are open.
    const bool source_is_sparser = std::abs(from.row_stride) > std::abs(to.column_stride);
    if (to.row_stride == kSize && can_read_lines && (source_is_sparser || !can_write_lines)) {
      return transpose<T, true>(from.data, to.data, from.row_stride, to.column_stride, rows,
                                columns);
    }
    if (to.row_stride == kSize && can_write_lines) {
      return transpose<T, false>(from.data, to.data, to.column_stride, from.row_stride, columns,
                                 rows);
    }
  }
  move_each<kSize>(from, to, rows, columns);
}

MoveKernel choose_move(int64_t element_size) {
  if (element_size == 1) return move<uint8_t>;
  return element_size == 2 ? move<uint16_t> : move<uint32_t>;
}

}  // namespace
}  // namespace bandloom::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bandloom::detail {

MoveKernel move_kernel(Isa isa, int64_t element_size) {
  return BANDLOOM_FOR_ISA(isa, choose_move)(element_size);
}

}  // namespace bandloom::detail
#endif
