#include "cuda/products/finishing.h"

#include <algorithm>
#include <cstdlib>

#include "cuda/axes.h"

namespace bandloom::gpu {
namespace {

Values values_of(Call& call, const detail::ChannelValues& given, bool is_on_gpu, float otherwise,
                 std::string_view name) {
  if (given.empty() || (given.count == 1 && !is_on_gpu))
    return {.scalar = given.of_channel<float>(0, otherwise)};
  if (is_on_gpu) {
    if (!detail::is_narrow_float(given.dtype)) {
      fail<UnsupportedError>(name, " has type ", given.dtype,
                             "; on a GPU it must be float32, float16 or bfloat16");
    }
    check_aligned({given.dtype, {given.count}, {given.stride}}, given.data, name);
    return {given.data, given.count == 1 ? 0 : given.stride / size_of(given.dtype), given.dtype};
  }
  std::vector<float> floats(given.count);
  for (int64_t i = 0; i < given.count; ++i) floats[i] = given.of_channel<float>(i);
  auto tables = std::make_shared<Tables>(call.gpu());
  const Table<float> table = tables->add(floats);
  return {table.in(call.use(std::move(tables))), 1};
}

}  // namespace

void check_multiplies(DType operands) {
  if (!detail::is_integer(operands)) return;
  fail<UnsupportedError>("the operands have type ", operands,
                         "; a GPU multiplies only float32, float16 and bfloat16");
}

Finishing checked_finishing(Call& call, Finishing finishing, DType operands,
                            const InlineView& out) {
  check_multiplies(operands);
  detail::check_residual(finishing.residual, out);
  check_aligned(out.layout, out.data, "out");
  if (finishing.residual) {
    check_aligned(finishing.residual->layout, finishing.residual->data, "residual");
    finishing.residual = call.read(*finishing.residual);
  }
  return finishing;
}

Ending ending_of(Call& call, const Finishing& finishing, const InlineView& out) {
  const detail::EpilogueView& values = finishing.values;
  return {.out = out.data,
          .to = out.layout.dtype,
          .activation = values.activation,
          .bias = values_of(call, values.bias, finishing.is_bias_on_gpu, 0, "bias"),
          .slope = values_of(call, values.slope, finishing.is_slope_on_gpu, detail::kDefaultSlope,
                             "slope"),
          .min = values.min,
          .max = values.max,
          .residual = finishing.residual ? finishing.residual->data : nullptr,
          .residual_type = finishing.residual ? finishing.residual->layout.dtype : DType::f32};
}

KeptEpilogue::KeptEpilogue(const Gpu& gpu, Epilogue epilogue)
    : epilogue_(std::move(epilogue)), tables_(std::make_shared<Tables>(gpu)) {
  if (epilogue_.bias.size() > 1) bias_ = tables_->add(epilogue_.bias);
  if (epilogue_.activation.slope.size() > 1) slope_ = tables_->add(epilogue_.activation.slope);
}

Finishing KeptEpilogue::finishing(Call& call, detail::Residual residual) const {
  Finishing finishing{epilogue_, std::move(residual), bias_.exists(), slope_.exists()};
  const std::byte* const tables = call.use(tables_);
  if (bias_.exists()) finishing.values.bias.data = tables + bias_.offset;
  if (slope_.exists()) finishing.values.slope.data = tables + slope_.offset;
  return finishing;
}

bool suits_wide_stores(const Ending& ending, TwoOffsets along,
                       std::span<const TwoOffsets> strides) {
  const auto is_aligned = [](TwoOffsets stride) {
    return (stride.out | stride.residual) % kWideColumns == 0;
  };
  return along.out == 1 && (ending.residual == nullptr || along.residual == 1) &&
         alignment_of(ending.out, ending.residual) == 16 &&
         std::ranges::all_of(strides, is_aligned);
}

void choose_order(MatrixOutput& output, std::vector<TwoOffsets> further) {
  further.push_back(output.row_stride);
  const bool goes_down =
      output.rows > 1 &&
      (output.columns == 1 || std::abs(output.row_stride.out) < std::abs(output.column_stride.out));
  const bool is_wide =
      !output.channels_are_rows && suits_wide_stores(output.ending, output.column_stride, further);
  output.order = is_wide     ? StoreOrder::wide
                 : goes_down ? StoreOrder::down_columns
                             : StoreOrder::along_rows;
}

MatrixOutput output_of_parts(Call& call, const MatrixOutput& output, int parts) {
  const int64_t count = int64_t{output.rows} * output.columns;
  MatrixOutput sums{.ending = {},
                    .rows = output.rows,
                    .columns = output.columns,
                    .row_stride = {output.columns},
                    .column_stride = {1}};
  sums.ending.out = call.scratch(parts * count * sizeof(float));
  choose_order(sums, {{count}});
  return sums;
}

void queue_finish(Call& call, const MatrixOutput& output, const MatrixOutput& of_parts, int parts,
                  const int* parts_of_shelf) {
  const FinishJob job{
      output, static_cast<const float*>(of_parts.ending.out),
      Divisor(output.order == StoreOrder::down_columns ? output.rows : output.columns), parts,
      parts_of_shelf};
  call.launch(
      &job,
      {.blocks = static_cast<uint32_t>(ceil_div(int64_t{output.rows} * output.columns, kThreads))},
      "vector units, split sums: up to ", parts, " parts");
}

Matrix matrix_of(const void* data, int64_t size, int64_t depth, int64_t stride,
                 int64_t depth_stride, int64_t aligned_steps) {
  const bool is_transposed = size > 1 && (depth == 1 || std::abs(stride) < std::abs(depth_stride));
  const int64_t along = is_transposed ? stride : depth == 1 ? 1 : depth_stride;
  const int64_t across = (is_transposed ? depth : size) == 1 ? 0
                         : is_transposed                     ? depth_stride
                                                             : stride;
  return {data,
          checked_count(static_cast<double>(size), "rows or columns"),
          checked_count(static_cast<double>(depth), "terms in a sum"),
          stride,
          depth_stride,
          is_transposed,
          along == 1 && (across | aligned_steps) % 8 == 0 && alignment_of(data) == 16};
}

}  // namespace bandloom::gpu
