#include "cpu/simd/epilogue.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/workspace.h"

namespace bandloom::detail {
namespace {

int64_t bytes_per_table(int64_t columns) {
  return round_up(4 * (columns + kMaxLanes), kCacheLine);
}

// Writes one table after another, each in the layout of `Finish`.
class TableWriter {
 public:
  TableWriter(Isa isa, const CompiledEpilogue::Columns& columns, std::byte* tables)
      : isa_(isa), columns_(columns), next_(tables) {}

  // `adjust(value, column)` gives each entry.
  template <class T, class Adjust>
  const T* write(const ChannelValues& values, T if_empty, const Adjust& adjust) {
    T* const table = reinterpret_cast<T*>(next_);
    const int64_t count = columns_.count;
    next_ += bytes_per_table(count);
    const bool is_in_order = columns_.channels.empty() && values.count == count;
    if (values.count <= 1) {
      std::fill_n(table, count, values.of_channel(0, if_empty));
    } else if (is_in_order && values.stride == sizeof(T) &&
               values.dtype == (std::is_integral_v<T> ? DType::i32 : DType::f32)) {
      std::memcpy(table, values.data, count * sizeof(T));
    } else if (is_in_order && is_half(values.dtype)) {
      Converter(isa_, {values.dtype, DType::f32})(
          {values.data, 0, values.stride}, {reinterpret_cast<std::byte*>(table), 0, sizeof(T)}, 1,
          count);
    } else {
      for (int64_t i = 0; i < count; ++i) {
        table[i] = values.of_channel<T>(columns_.channels.empty() ? i : columns_.channels[i]);
      }
    }
    for (int64_t i = 0; i < count; ++i) table[i] = adjust(table[i], i);
    for (int64_t i = 0; i < kMaxLanes; ++i) table[count + i] = table[i];
    return table;
  }

  template <class T>
  const T* write(const ChannelValues& values, T if_empty) {
    return write(values, if_empty, [](T value, int64_t) { return value; });
  }

 private:
  Isa isa_;
  const CompiledEpilogue::Columns& columns_;
  std::byte* next_;
};

}  // namespace

int64_t CompiledEpilogue::table_bytes(const EpilogueForm& form, int64_t columns) {
  const int64_t tables = (form.has_integer_sums ? 2 : 0) + (form.has_b_zero_point ? 1 : 0) +
                         (form.has_bias ? 1 : 0) + (form.has_slope ? 1 : 0);
  return checked_bytes({tables, bytes_per_table(columns)}, "a value for each channel");
}

CompiledEpilogue::CompiledEpilogue(Isa isa, const EpilogueView& epilogue, const EpilogueForm& form,
                                   DType out, const Columns& columns, std::byte* tables)
    : columns_(columns.count), out_(out), divides_(epilogue.out_scale != 1) {
  const ActivationKind kind = epilogue.activation;
  finish_ = {.clamps = kind == ActivationKind::relu || kind == ActivationKind::clamp,
             .low = kind == ActivationKind::relu ? 0 : epilogue.min,
             .high = epilogue.max,
             .out_zero_point = epilogue.out_zero_point};
  TableWriter writer(isa, columns, tables);
  if (!epilogue.integer_bias.empty() || columns.weight_sums != nullptr) {
    finish_.offset = writer.write(epilogue.integer_bias, 0, [&](int32_t bias, int64_t column) {
      if (columns.weight_sums == nullptr) return bias;
      return static_cast<int32_t>(bias - int64_t{columns.excess} * columns.weight_sums[column]);
    });
  }
  if (form.has_b_zero_point) finish_.zero_point = writer.write(epilogue.b_zero_point, 0);
  if (form.has_integer_sums && out != DType::i32) {
    finish_.scale = writer.write(epilogue.b_scale, 1.0F,
                                 [&](float scale, int64_t) { return scale * epilogue.a_scale; });
  }
  if (form.has_bias) finish_.bias = writer.write(epilogue.bias, 0.0F);
  if (form.has_slope) finish_.slope = writer.write(epilogue.slope, kDefaultSlope);

  const FinishKernels kernels = finish_kernels(isa, kind);
  run_ = form.has_integer_sums ? kernels.integers : kernels.floats;
  if (form.has_bias || form.has_slope || finish_.clamps) rows_ = kernels.rows;
  curve_ = kernels.curve;
  const DType finished = out == DType::i32 ? DType::i32 : DType::f32;
  cast_ = Converter(isa, {finished, out, epilogue.out_zero_point, epilogue.out_scale});
}

void CompiledEpilogue::finish_run(std::byte* sums, int64_t count, int64_t first) const {
  run_(finish().from(first), sums, count, columns_);
}

void CompiledEpilogue::finish_rows(Matrix tile, int64_t rows, int64_t columns,
                                   int64_t first) const {
  if (rows_ != nullptr) rows_(finish().from(first), tile, rows, columns);
}

void CompiledEpilogue::curve(Matrix tile, int64_t rows, int64_t columns) const {
  if (curve_ != nullptr) curve_(tile, rows, columns);
}

void CompiledEpilogue::store(Matrix tile, const Destination& to, int64_t rows,
                             int64_t columns) const {
  if (to.add_residual != nullptr) (*to.add_residual)(to.residual, tile, rows, columns);
  cast_(tile, to.out, rows, columns);
}

}  // namespace bandloom::detail
