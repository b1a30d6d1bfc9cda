#include "cpu/matmul/pack.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "core/arithmetic.h"

namespace bandloom::detail {
namespace {

// Rows of B that are packed side by side: few enough to stay in one set of L1.
constexpr int64_t kRowsAtOnce = 8;

}  // namespace

Dot dot_for(Isa isa, DType b, Halves halves) {
  if (b == DType::i8) return has_byte_quads(isa) ? Dot::byte_quads : Dot::word_pairs;
  if (b == DType::bf16 && has_bf16_pairs(isa)) return Dot::bf16_pairs;
  if (b == DType::f32 || halves == Halves::widened) return Dot::f32;
  return b == DType::f16 ? Dot::f32_by_f16 : Dot::f32_by_bf16;
}

LeftOperand::LeftOperand(DType a, int32_t a_zero_point, DType packed)
    : conversion{a, packed, a_zero_point} {
  if (packed == DType::u8) zero_point = a_zero_point + (a == DType::i8 ? 128 : 0);
}

PanelPacker::PanelPacker(Isa isa, DType source, Dot dot)
    : format_(format_of(dot)),
      width_(tile_kernels(isa, dot).width()),
      source_size_(size_of(source)),
      convert_(isa, {source, format_.b}),
      move_units_(move_kernel(isa, format_.unit_bytes())),
      interleave_(format_.depth > 1 ? interleave_kernel(isa, dot) : nullptr) {}

void PanelPacker::pack(ConstMatrix b, int64_t depth, int64_t columns, std::byte* panels,
                       int64_t panel_stride) const {
  if (columns % width_ != 0) {
    std::memset(panels + columns / width_ * panel_stride, 0,
                ceil_div(depth, format_.depth) * step_bytes());
  }
  // Follow the source's memory: across all panels for a few rows, or else down one panel.
  const bool by_rows = b.column_stride == source_size_ && columns > width_;
  const int64_t rows_at_once = by_rows ? kRowsAtOnce : depth;
  for (int64_t k = 0; k < depth; k += rows_at_once) {
    const int64_t rows = std::min(rows_at_once, depth - k);
    std::byte* panel = panels + k / format_.depth * step_bytes();
    for (int64_t column = 0; column < columns; column += width_, panel += panel_stride) {
      for (int64_t row = 0; by_rows && row < kRowsAtOnce; ++row) {
        for (int64_t at = 0; at < width_ * source_size_; at += kCacheLine) {
          hwy::Prefetch(b.from(k + kRowsAtOnce + row, column).data + at);
        }
      }
      pack_panel(b.from(k, column), rows, std::min(width_, columns - column), panel);
    }
  }
}

void PanelPacker::pack_panel(ConstMatrix b, int64_t depth, int64_t columns,
                             std::byte* panel) const {
  const int64_t unit = format_.unit_bytes();
  if (format_.depth == 1) return convert_(b, {panel, step_bytes(), unit}, depth, columns);
  if (b.column_stride == source_size_) return interleave_(b, depth, columns, panel, step_bytes());
  int64_t k = 0;
  if (b.row_stride == source_size_) {
    const int64_t steps = depth / format_.depth;
    move_units_({b.data, unit, b.column_stride}, {panel, step_bytes(), unit}, steps, columns);
    k = steps * format_.depth;
  }
  std::array<std::byte, kRowsAtOnce * kMaxTileVectors * kMaxLanes * 2> buffer;
  const Matrix gathered{buffer.data(), columns * source_size_, source_size_};
  for (; k < depth; k += kRowsAtOnce) {
    const int64_t rows = std::min(kRowsAtOnce, depth - k);
    convert_(b.from(k, 0), gathered, rows, columns);
    interleave_(gathered, rows, columns, panel + k / format_.depth * step_bytes(), step_bytes());
  }
}

}  // namespace bandloom::detail
