#include "cuda/products/matmul.h"

#include <algorithm>
#include <array>

#include "cuda/axes.h"
#include "ops/matmul.h"

namespace bandloom::gpu {
namespace {

// A part of a sum is at least this deep, so that its pipeline fills.
constexpr int64_t kLeastPartDepth = 512;

/// An axis of the output, with the stride that each tensor has along it.
struct OutputAxis {
  int64_t size = 1;
  Offsets inputs = {};
  TwoOffsets outputs = {};
};

struct ProductAxes {
  std::vector<OutputAxis> batch;  // the innermost first
  OutputAxis rows;
  OutputAxis columns;
  Offsets depth_stride;
};

int64_t stride_from_end(const InlineLayout& layout, int from_end) {
  const int axis = layout.rank() - from_end;
  return axis < 0 || layout.shape[axis] == 1 ? 0
                                             : layout.byte_strides[axis] / size_of(layout.dtype);
}

ProductAxes axes_of(const InlineLayout& a, const InlineLayout& b, const InlineLayout& out,
                    const detail::Residual& residual) {
  int taken = 0;
  const auto next = [&](int64_t of_a, int64_t of_b) {
    ++taken;
    return OutputAxis{
        out.shape[out.rank() - taken],
        {of_a, of_b},
        {stride_from_end(out, taken), residual ? stride_from_end(residual->layout, taken) : 0}};
  };
  ProductAxes axes;
  axes.depth_stride = {stride_from_end(a, 1), stride_from_end(b, std::min(b.rank(), 2))};
  if (b.rank() > 1) axes.columns = next(0, stride_from_end(b, 1));
  if (a.rank() > 1) axes.rows = next(stride_from_end(a, 2), 0);
  for (int from_end = 3; taken < out.rank(); ++from_end) {
    const OutputAxis axis = next(stride_from_end(a, from_end), stride_from_end(b, from_end));
    OutputAxis& rows = axes.rows;
    // Matrices that share B and follow one another are one taller matrix.
    const bool continues = axis.inputs.in == rows.size * rows.inputs.in &&
                           axis.outputs.out == rows.size * rows.outputs.out &&
                           axis.outputs.residual == rows.size * rows.outputs.residual &&
                           rows.size <= kMaxCount / axis.size;
    if (axis.size == 1) continue;
    if (axis.inputs.out == 0 && rows.size == 1) {
      rows = axis;
    } else if (axis.inputs.out == 0 && continues) {
      rows.size *= axis.size;
    } else {
      axes.batch.push_back(axis);
    }
  }
  return axes;
}

DenseProduct describe_product(Call& call, const InlineConstView& a, const InlineConstView& b,
                              const InlineView& out, const Finishing& finishing) {
  const ProductAxes axes = axes_of(a.layout, b.layout, out.layout, finishing.residual);
  std::array<std::vector<CarriedAxis>, 2> batch;
  std::vector<TwoOffsets> batch_strides;
  Offsets steps;
  for (const OutputAxis& axis : axes.batch) {
    batch[0].push_back({axis.size, axis.inputs});
    batch[1].push_back({axis.size, {axis.outputs.out, axis.outputs.residual}});
    batch_strides.push_back(axis.outputs);
    steps = {steps.in | axis.inputs.in, steps.out | axis.inputs.out};
  }
  const int64_t depth = a.layout.shape.back();
  DenseProduct product;
  product.dtype = a.layout.dtype;
  product.a =
      matrix_of(a.data, axes.rows.size, depth, axes.rows.inputs.in, axes.depth_stride.in, steps.in);
  product.b = matrix_of(b.data, axes.columns.size, depth, axes.columns.inputs.out,
                        axes.depth_stride.out, steps.out);
  product.output = {ending_of(call, finishing, out), product.a.size, product.b.size,
                    axes.rows.outputs, axes.columns.outputs};
  choose_order(product.output, batch_strides);
  product.of_inputs = planes_of(batch[0]);
  product.of_outputs = planes_of(batch[1]);
  return product;
}

}  // namespace

void queue_matmul(Call& call, const InlineConstView& a, const InlineConstView& b,
                  const InlineView& out, const Finishing& finishing) {
  if (out.layout.element_count() == 0) return;
  DenseProduct product = describe_product(call, a, b, out, finishing);
  const DeviceFacts& gpu = call.gpu().facts();
  const Choices choices =
      Choices::of("matmul on ", std::string_view(gpu.name), ": ", a.layout, " by ", b.layout);
  const bool is_float = product.dtype == DType::f32;
  const auto tiles_of = [&](int64_t side) {
    return static_cast<double>(ceil_div(product.a.size, side) * ceil_div(product.b.size, side)) *
           product.of_inputs.count;
  };
  const bool fills_large_tiles =
      tiles_of(128) >= gpu.multiprocessors && tiles_of(64) >= 3 * tiles_of(128);
  product.side = is_float ? kFloatSide : choices.flag("large tiles", fills_large_tiles) ? 128 : 64;
  product.row_tiles = Divisor(ceil_div(product.a.size, product.side));
  product.column_tiles = Divisor(ceil_div(product.b.size, product.side));
  const int tiles = checked_count(tiles_of(product.side), "tiles");

  // With too few tiles to keep every multiprocessor reading, they also share out the depth.
  const int64_t most_parts = product.of_inputs.count > 1 || tiles > 2 * gpu.multiprocessors
                                 ? 1
                                 : std::clamp<int64_t>(product.a.depth / kLeastPartDepth, 1, 64);
  const int64_t wanted = choices.size(
      "parts", std::clamp<int64_t>(2 * gpu.multiprocessors / tiles, 1, most_parts), 1, most_parts);
  const int64_t steps =
      std::max<int64_t>(ceil_div(product.a.depth, is_float ? kFloatDepth : kStepDepth), 1);
  product.parts.steps = static_cast<int>(ceil_div(steps, wanted));
  product.parts.count = static_cast<int>(ceil_div(steps, product.parts.steps));
  const MatrixOutput output = product.output;
  if (product.parts.count > 1) {
    product.output = output_of_parts(call, output, product.parts.count);
    product.parts.stride = int64_t{output.rows} * output.columns;
  }

  const int stages = is_float ? 0 : 2 * kDenseStages * product.side * kLineBytes;
  const Grid grid{
      static_cast<uint32_t>(tiles), static_cast<uint32_t>(product.parts.count),
      static_cast<uint32_t>(is_float ? kThreads : kProductThreads),
      static_cast<uint32_t>(std::max(stages, bytes_to_finish(product.side, product.side)))};
  if (is_float) {
    const FloatMatmulJob job{product};
    call.launch(&job, grid, "vector units, matmul in float32");
  } else {
    const MatmulJob job{product};
    call.launch(&job, grid, "tensor cores, matmul: tiles of ", product.side, " by ", product.side,
                product.a.copies_async && product.b.copies_async
                    ? ""
                    : ", with slow copies, since a row does not start on 16 bytes");
  }
  if (product.parts.count > 1) queue_finish(call, output, product.output, product.parts.count);
}

void run_matmul(Call& call, const InlineConstView& a, const InlineConstView& b,
                const InlineView& out, const Finishing& finishing) {
  const detail::MatmulProblem problem(a.layout, b.layout, false, out.layout, finishing.values);
  for (const auto& [operand, name] : {std::pair{&a, "a"}, {&b, "b"}}) {
    detail::check_disjoint(*operand, out, name);
    check_aligned(operand->layout, operand->data, name);
  }
  const Finishing checked = checked_finishing(call, finishing, a.layout.dtype, out);
  queue_matmul(call, call.read(a), call.read(b), call.write(out), checked);
}

}  // namespace bandloom::gpu
