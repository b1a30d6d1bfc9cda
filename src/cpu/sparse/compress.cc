#include "cpu/sparse/compress.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "core/checks.h"
#include "core/element.h"
#include "core/interruption.h"
#include "core/memory_limit.h"
#include "cpu/simd/matrix.h"

namespace bandloom::detail {
namespace {

// The rest of a dense row is scanned after these, so that scratch stays small.
constexpr int64_t kPieceColumns = 1 << 16;
// Of a transposed matrix, these share a cache line or two.
constexpr int64_t kRowsAtOnce = 32;

DType stored_type(DType given, std::optional<DType> wanted, std::string_view name) {
  if (is_integer(given)) {
    fail<TypeError>(name, " has type ", given, "; it must have a floating-point type");
  }
  const DType dtype = wanted.value_or(given == DType::f64 ? DType::f32 : given);
  if (!is_narrow_float(dtype)) {
    fail<TypeError>("dtype is ", dtype, "; it must be float32, float16 or bfloat16");
  }
  return dtype;
}

// A second rounding of this, to 16 bits, gives what a single one would.
float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || !std::isfinite(nearest)) return nearest;
  const uint32_t toward_zero =
      std::bit_cast<uint32_t>(nearest) - (std::abs(nearest) > std::abs(value) ? 1 : 0);
  return std::bit_cast<float>(toward_zero | 1U);
}

// Rounds values to the stored type, and appends those that are not zero.
class RowWriter {
 public:
  RowWriter(Csr& csr, DType source)
      : csr_(csr),
        source_(source),
        widen_(active_isa(), {source == DType::f64 ? DType::f32 : source, DType::f32}),
        narrow_(active_isa(), {DType::f32, csr.dtype}) {}

  // The caller writes the columns of the next values here.
  int32_t* next_indices() const { return csr_.indices() + count_; }

  void append(ConstMatrix values, int64_t count) { append(values, source_, count); }

  void append_unordered(ConstMatrix values, int64_t count) {
    int32_t* const indices = next_indices();
    // Sorting positions with the columns keeps the order in which repeats are summed.
    order_.resize(count);
    for (int64_t i = 0; i < count; ++i) order_[i] = {indices[i], i};
    std::ranges::sort(order_);
    if (source_ != DType::f64) widen(values, source_, count);
    sums_.clear();
    for (const auto& [column, at] : order_) {
      const double value =
          source_ == DType::f64 ? bits_at<double>(values.from(0, at).data) : floats_[at];
      if (!sums_.empty() && indices[sums_.size() - 1] == column) {
        sums_.back() += value;
      } else {
        indices[sums_.size()] = column;
        sums_.push_back(value);
      }
    }
    append({reinterpret_cast<const std::byte*>(sums_.data()), 0, sizeof(double)}, DType::f64,
           std::ssize(sums_));
  }

  void end_row() { csr_.offsets.push_back(count_); }

 private:
  Matrix floats() { return {reinterpret_cast<std::byte*>(floats_.data()), 0, sizeof(float)}; }

  void widen(ConstMatrix values, DType type, int64_t count) {
    floats_.resize(count);
    if (type != DType::f64) return widen_(values, floats(), 1, count);
    for (int64_t i = 0; i < count; ++i) {
      const auto value = bits_at<double>(values.from(0, i).data);
      floats_[i] = csr_.dtype == DType::f32 ? static_cast<float>(value) : round_to_odd(value);
    }
  }

  void append(ConstMatrix values, DType type, int64_t count) {
    const int64_t size = size_of(csr_.dtype);
    const Matrix stored{csr_.values.data() + count_ * size, 0, size};
    if (type == csr_.dtype) {
      move_kernel(active_isa(), size)(values, stored, 1, count);
    } else {
      widen(values, type, count);
      narrow_(floats(), stored, 1, count);
    }
    if (size == 4) return keep_nonzeros<uint32_t>(values, type, count, 0x7F800000);
    keep_nonzeros<uint16_t>(values, type, count, csr_.dtype == DType::f16 ? 0x7C00 : 0x7F80);
  }

  template <class Bits>
  void keep_nonzeros(ConstMatrix given, DType type, int64_t count, Bits infinity) {
    auto* const values = reinterpret_cast<Bits*>(csr_.values.data()) + count_;
    int32_t* const indices = next_indices();
    int64_t kept = 0;
    for (int64_t i = 0; i < count; ++i) {
      const Bits value = values[i];
      if (magnitude_of(value) == infinity) {
        const double exact = load_element(given.from(0, i).data, type);
        if (std::isfinite(exact)) {
          fail("row ", csr_.offsets.size() - 1, " has the value ", exact, " in column ", indices[i],
               ", which overflows ", csr_.dtype);
        }
      }
      values[kept] = value;
      indices[kept] = indices[i];
      kept += magnitude_of(value) != 0 ? 1 : 0;
    }
    count_ += kept;
  }

  Csr& csr_;
  DType source_;
  Converter widen_;
  Converter narrow_;
  int64_t count_ = 0;
  std::vector<float> floats_;
  std::vector<double> sums_;
  std::vector<std::pair<int32_t, int64_t>> order_;
};

int64_t length_of(CsrIndices indices) {
  return std::visit([](auto span) { return std::ssize(span); }, indices);
}

int64_t entry_of(CsrIndices indices, int64_t i) {
  return std::visit([&](auto span) { return int64_t{span[i]}; }, indices);
}

void check_offsets(CsrIndices row_ptr, int64_t rows, int64_t index_count, int64_t value_count) {
  if (length_of(row_ptr) != rows + 1) {
    fail("row_ptr has ", length_of(row_ptr), " offsets; for ", rows, " rows it must have ",
         rows + 1);
  }
  if (entry_of(row_ptr, 0) != 0) {
    fail("row_ptr starts row 0 at offset ", entry_of(row_ptr, 0), "; it must start at 0");
  }
  const auto lengths = [&] {
    return concat("col_indices has ", index_count, " entries and values has ", value_count);
  };
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t end = entry_of(row_ptr, row + 1);
    if (end < entry_of(row_ptr, row)) {
      fail("row_ptr starts row ", row, " at offset ", entry_of(row_ptr, row), " and ends it at ",
           end, "; offsets must not decrease");
    }
    if (end > std::min(index_count, value_count)) {
      fail("row_ptr ends row ", row, " at offset ", end, ", but ", lengths());
    }
  }
  if (entry_of(row_ptr, rows) != index_count || index_count != value_count) {
    fail("row_ptr ends ", rows == 0 ? "" : concat("the last row, row ", rows - 1, ", "),
         "at offset ", entry_of(row_ptr, rows), ", but ", lengths());
  }
}

// Returns whether the columns ascend strictly.
template <class Index>
bool copy_columns(std::span<const Index> given, int64_t row, int64_t columns, int32_t* to) {
  bool ascends = true;
  int64_t previous = -1;
  for (const int64_t column : given) {
    if (column < 0 || column >= columns) {
      fail("row ", row, " has column ", column, ", which is out of range for ", columns,
           " columns");
    }
    ascends &= column > previous;
    previous = column;
    *to++ = static_cast<int32_t>(column);
  }
  return ascends;
}

template <class Bits>
int64_t count_set(ConstMatrix dense, int64_t rows, int64_t columns) {
  if (std::abs(dense.row_stride) < std::abs(dense.column_stride)) {
    dense = dense.transposed();
    std::swap(rows, columns);
  }
  int64_t count = 0;
  InterruptionCounter counter;
  for (int64_t row = 0; row < rows; ++row) {
    counter.add(columns);
    for (int64_t column = 0; column < columns; ++column) {
      count += magnitude_of(bits_at<Bits>(dense.from(row, column).data)) != 0 ? 1 : 0;
    }
  }
  return count;
}

template <class Bits>
void append_dense_row(ConstMatrix row, int64_t columns, std::vector<Bits>& kept,
                      RowWriter& writer) {
  for (int64_t first = 0; first < columns; first += kPieceColumns) {
    int32_t* const indices = writer.next_indices();
    Bits* const values = kept.data();
    const int64_t end = std::min(columns, first + kPieceColumns);
    int64_t count = 0;
    for (int64_t column = first; column < end; ++column) {
      const auto value = bits_at<Bits>(row.from(0, column).data);
      values[count] = value;
      indices[count] = static_cast<int32_t>(column);
      count += magnitude_of(value) != 0 ? 1 : 0;
    }
    writer.append({reinterpret_cast<const std::byte*>(values), 0, sizeof(Bits)}, count);
  }
  writer.end_row();
}

template <class Bits>
Csr compress(ConstMatrix dense, const Layout& layout, DType dtype) {
  constexpr int64_t kSize = sizeof(Bits);
  const int64_t rows = layout.shape[0];
  const int64_t columns = layout.shape[1];
  Csr csr(dtype, layout.shape, count_set<Bits>(dense, rows, columns));
  RowWriter writer(csr, layout.dtype);
  std::vector<Bits> kept(std::min(columns, kPieceColumns));
  const bool transposes = kSize <= 4 && dense.row_stride == kSize && columns <= kPieceColumns;
  const Buffer upright(transposes ? kRowsAtOnce * columns * kSize : 0);
  for (int64_t first = 0; first < rows; first += kRowsAtOnce) {
    check_interruption();
    const int64_t count = std::min(kRowsAtOnce, rows - first);
    ConstMatrix block = dense.from(first, 0);
    if (transposes) {
      const Matrix copy{upright.data(), columns * kSize, kSize};
      move_kernel(active_isa(), kSize)(block, copy, count, columns);
      block = copy;
    }
    for (int64_t row = 0; row < count; ++row) {
      append_dense_row(block.from(row, 0), columns, kept, writer);
    }
  }
  return csr;
}

}  // namespace

Csr csr_from_arrays(CsrIndices row_ptr, CsrIndices col_indices, const ConstView& values,
                    const Dims& shape, std::optional<DType> dtype) {
  check_sparse_shape(shape);
  const Layout& layout = values.layout;
  check_layout(layout, "values");
  if (layout.rank() != 1) fail("values has shape ", layout.shape, "; it must be a vector");
  if (values.data == nullptr && layout.shape[0] > 0) fail("values has no data");
  check_offsets(row_ptr, shape[0], length_of(col_indices), layout.shape[0]);

  Csr csr(stored_type(layout.dtype, dtype, "values"), shape, layout.shape[0]);
  RowWriter writer(csr, layout.dtype);
  const ConstMatrix all{static_cast<const std::byte*>(values.data), 0, layout.byte_strides[0]};
  InterruptionCounter counter;
  for (int64_t row = 0; row < csr.rows; ++row) {
    const int64_t first = entry_of(row_ptr, row);
    const int64_t count = entry_of(row_ptr, row + 1) - first;
    counter.add(count);
    const auto copy = [&](auto given) {
      return copy_columns(given.subspan(first, count), row, csr.columns, writer.next_indices());
    };
    if (!std::visit(copy, col_indices)) {
      writer.append_unordered(all.from(0, first), count);
    } else if (count > 0) {
      writer.append(all.from(0, first), count);
    }
    writer.end_row();
  }
  return csr;
}

int64_t count_nonzeros(const ConstView& dense) {
  const Dims& shape = dense.layout.shape;
  return with_bits_of(dense.layout.dtype, [&]<class Bits>(Bits) {
    return count_set<Bits>(matrix_of(dense), shape[0], shape[1]);
  });
}

Csr csr_from_dense(const ConstView& dense, std::optional<DType> dtype) {
  const Layout& layout = dense.layout;
  check_layout(layout, "the matrix");
  check_sparse_shape(layout.shape);
  if (dense.data == nullptr && layout.element_count() > 0) fail("the matrix has no data");
  // A broadcast view may be far larger than the memory behind it.
  check_fits_in_memory(static_cast<double>(layout.element_count()) / 8, "the matrix");
  const DType stored = stored_type(layout.dtype, dtype, "the matrix");
  return with_bits_of(layout.dtype, [&]<class Bits>(Bits) {
    return compress<Bits>(matrix_of(dense), layout, stored);
  });
}

}  // namespace bandloom::detail
