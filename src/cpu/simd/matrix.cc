#include "cpu/simd/matrix.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "core/arithmetic.h"

namespace bandloom::detail {
namespace {

// Both of a piece's buffers fit L1.
constexpr int64_t kPieceElements = 2048;
// Shorter rows are joined before they are converted.
constexpr int64_t kShortRow = 8;

}  // namespace

Converter::Converter(Isa isa, const Conversion& conversion)
    : conversion_(conversion),
      convert_(convert_kernel(isa, conversion)),
      move_source_(move_kernel(isa, size_of(conversion.from))),
      move_result_(move_kernel(isa, size_of(conversion.to))) {}

void Converter::operator()(ConstMatrix from, Matrix to, int64_t rows, int64_t columns) const {
  if (rows == 0 || columns == 0) return;
  if (convert_ == nullptr) return move_source_(from, to, rows, columns);
  const int64_t from_size = size_of(conversion_.from);
  const int64_t to_size = size_of(conversion_.to);
  // The wider type is the cheaper one to transpose per byte, but the narrower has fewer bytes and
  // is the one in memory. So the conversion runs along the narrower side's rows.
  const ConstMatrix lead = from_size <= to_size ? from : to;
  if (columns == 1 || (rows > 1 && std::abs(lead.row_stride) < std::abs(lead.column_stride))) {
    from = from.transposed();
    to = to.transposed();
    std::swap(rows, columns);
  }
  if (from.column_stride == from_size && to.column_stride == to_size) {
    if (from.row_stride == columns * from_size && to.row_stride == columns * to_size) {
      return convert_(conversion_, from, to, 1, rows * columns);
    }
    if (columns >= kShortRow || rows == 1) return convert_(conversion_, from, to, rows, columns);
  }
  // Wide enough for whole cache lines, and tall enough for whole vectors after a transpose.
  const int64_t width = std::min(columns, kPieceElements / std::min<int64_t>(rows, 16));
  const int64_t height = kPieceElements / width / 16 * 16;
  const int64_t step = height == 0 ? rows : height;
  for (int64_t row = 0; row < rows; row += step) {
    for (int64_t column = 0; column < columns; column += width) {
      convert_piece(from.from(row, column), to.from(row, column), std::min(step, rows - row),
                    std::min(width, columns - column));
    }
  }
}

void Converter::convert_piece(ConstMatrix from, Matrix to, int64_t rows, int64_t columns) const {
  alignas(kCacheLine) std::array<std::byte, 4 * kPieceElements> source_buffer;
  alignas(kCacheLine) std::array<std::byte, 4 * kPieceElements> result_buffer;
  const auto gapless = [&](ConstMatrix matrix, int64_t size) {
    return matrix.column_stride == size && matrix.row_stride == columns * size;
  };
  const auto usable = [&](ConstMatrix matrix, int64_t size) {
    return columns < kShortRow ? gapless(matrix, size) : matrix.column_stride == size;
  };
  const int64_t from_size = size_of(conversion_.from);
  const int64_t to_size = size_of(conversion_.to);
  if (!usable(from, from_size)) {
    const Matrix gathered{source_buffer.data(), columns * from_size, from_size};
    move_source_(from, gathered, rows, columns);
    from = gathered;
  }
  const bool scatters = !usable(to, to_size);
  const Matrix result = scatters ? Matrix{result_buffer.data(), columns * to_size, to_size} : to;
  if (scatters && conversion_.adds) move_result_(to, result, rows, columns);
  const bool joins = gapless(from, from_size) && gapless(result, to_size);
  convert_(conversion_, from, result, joins ? 1 : rows, joins ? rows * columns : columns);
  if (scatters) move_result_(result, to, rows, columns);
}

}  // namespace bandloom::detail
