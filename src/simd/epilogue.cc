#include "simd/epilogue.h"

#include <algorithm>

#include "core/memory_limit.h"

namespace bandloom::detail {
namespace {

constexpr float kDefaultSlope = 0.01F;

// `value(column, channel)` in the layout of `Finish`.
template <class Value>
auto per_column(const CompiledEpilogue::Columns& columns, const Value& value) {
  check_fits_in_memory(4.0 * static_cast<double>(columns.count), "a value for each channel");
  std::vector<decltype(value(0, 0))> values(columns.count + kMaxLanes);
  for (int64_t i = 0; i < columns.count; ++i) {
    values[i] = value(i, columns.channels.empty() ? i : columns.channels[i]);
  }
  for (int64_t i = 0; i < kMaxLanes; ++i) values[columns.count + i] = values[i];
  return values;
}

template <class T>
std::vector<T> spread(const CompiledEpilogue::Columns& columns, const std::vector<T>& values,
                      T if_empty) {
  // Every call of a product comes here, so the usual cases are plain copies.
  if (values.size() <= 1) {
    check_fits_in_memory(4.0 * static_cast<double>(columns.count), "a value for each channel");
    return std::vector<T>(columns.count + kMaxLanes, of_channel(values, 0, if_empty));
  }
  if (columns.channels.empty() && std::ssize(values) == columns.count &&
      columns.count >= kMaxLanes) {
    std::vector<T> all;
    all.reserve(columns.count + kMaxLanes);
    all.insert(all.end(), values.begin(), values.end());
    all.insert(all.end(), values.begin(), values.begin() + kMaxLanes);
    return all;
  }
  return per_column(
      columns, [&](int64_t, int64_t channel) { return of_channel(values, channel, if_empty); });
}

template <class T>
const T* data_or_null(const std::vector<T>& values) {
  return values.empty() ? nullptr : values.data();
}

}  // namespace

CompiledEpilogue::CompiledEpilogue(Isa isa, const Epilogue& epilogue, bool integer_sums, DType out,
                                   const Columns& columns)
    : columns_(columns.count), out_(out) {
  const Quantization& quant = epilogue.quant;
  if (!quant.bias.empty() || !columns.offsets.empty()) {
    offset_ = per_column(columns, [&](int64_t column, int64_t channel) {
      const int64_t offset = columns.offsets.empty() ? 0 : columns.offsets[column];
      return static_cast<int32_t>(offset + of_channel(quant.bias, channel, 0));
    });
  }
  if (std::ranges::any_of(quant.b_zero_point, [](int32_t value) { return value != 0; })) {
    zero_point_ = spread(columns, quant.b_zero_point, 0);
  }
  if (integer_sums && out != DType::i32) {
    std::vector<float> scales = quant.b_scale;
    for (float& scale : scales) scale *= quant.a_scale;
    scale_ = spread(columns, scales, quant.a_scale);
  }
  if (!epilogue.bias.empty()) bias_ = spread(columns, epilogue.bias, 0.0F);

  const Activation& activation = epilogue.activation;
  const ActivationKind kind = activation.kind;
  if (kind == ActivationKind::leaky_relu || kind == ActivationKind::prelu) {
    slope_ = spread(columns, activation.slope, kDefaultSlope);
  }
  bounds_ = {.clamps = kind == ActivationKind::relu || kind == ActivationKind::clamp,
             .low = kind == ActivationKind::relu ? 0 : activation.min,
             .high = activation.max,
             .out_zero_point = quant.out_zero_point};
  divides_ = quant.out_scale != 1;

  const FinishKernels kernels = finish_kernels(isa, kind);
  run_ = integer_sums ? kernels.integers : kernels.floats;
  if (!bias_.empty() || !slope_.empty() || bounds_.clamps) rows_ = kernels.rows;
  curve_ = kernels.curve;
  const DType finished = out == DType::i32 ? DType::i32 : DType::f32;
  cast_ = Converter(isa, {finished, out, quant.out_zero_point, quant.out_scale});
}

Finish CompiledEpilogue::finish() const {
  Finish finish = bounds_;
  finish.offset = data_or_null(offset_);
  finish.zero_point = data_or_null(zero_point_);
  finish.scale = data_or_null(scale_);
  finish.bias = data_or_null(bias_);
  finish.slope = data_or_null(slope_);
  return finish;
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
