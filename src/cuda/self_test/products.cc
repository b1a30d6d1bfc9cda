// A small case for each family that multiplies, and for what models have besides. The operands are
// whole numbers, so every sum is exact.
#include <cmath>

#include "core/element.h"
#include "cuda/elementwise.h"
#include "cuda/products/conv.h"
#include "cuda/products/matmul.h"
#include "cuda/products/sparse.h"
#include "cuda/self_test/self_test.h"

namespace bandloom::gpu {
namespace {

Sample matrix_of(DType dtype, int64_t rows, int64_t columns, int limit) {
  return {InlineLayout::contiguous(dtype, {rows, columns}), limit};
}

std::string product_fault(const Sample& a, const Sample& b, const Sample& result) {
  return difference(result, 0, [&](const Shape& index) {
    double sum = 0;
    for (int64_t k = 0; k < b.view().layout.shape[0]; ++k)
      sum += a.at({index[0], k}) * b.at({k, index[1]});
    return sum;
  });
}

std::string matmul_fault(const Gpu& gpu, DType dtype, int64_t rows, int64_t depth) {
  const Sample a = matrix_of(dtype, rows, depth, 8);
  const Sample b = matrix_of(dtype, depth, 8, 8);
  const Sample result = matrix_of(DType::f32, rows, 8, 1);
  Call call(gpu);
  run_matmul(call, a.view(), b.view(), result.view(), {});
  call.finish();
  return product_fault(a, b, result);
}

// One in `period` weights is kept, or with a period of 2, two in four.
std::string sparse_fault(const Gpu& gpu, int64_t period, SpmmStrategy strategy) {
  constexpr int64_t kRows = 35;
  constexpr int64_t kDepth = 128;
  const Sample w = matrix_of(DType::f16, kRows, kDepth, 8);
  for (int64_t i = 0; i < kRows * kDepth; ++i) {
    const bool is_kept = period == 2 ? (i + i / 4 + i / kDepth) % 4 < 2 : i % period == 0 || i < 4;
    detail::store_element(is_kept ? 1 + w.at({i / kDepth, i % kDepth}) : 0,
                          static_cast<uint16_t*>(w.view().data) + i, DType::f16);
  }
  const Sample x = matrix_of(DType::f16, kDepth, 3, 8);
  const Sample result = matrix_of(DType::f32, kRows, 3, 1);
  Call call(gpu);
  run_spmm(call, SparseWeights(SparseMatrix::from_dense(w.view())), x.view(), result.view(), {},
           strategy);
  call.finish();
  return product_fault(w, x, result);
}

std::string conv_fault(const Gpu& gpu, DType dtype, bool packs_on_host) {
  const Sample x(InlineLayout::channels_last(dtype, {1, 8, 4, 5}), 8);
  const Sample weight(InlineLayout::contiguous(dtype, {8, 8, 3, 3}), 8);
  const Sample result(InlineLayout::channels_last(DType::f32, {1, 8, 2, 3}), 1);
  const ConvOptions options;
  Call call(gpu);
  if (packs_on_host) {
    KeptConv(gpu, {x.view().layout, weight.view().layout.shape, result.view().layout, options},
             dtype, weight.view(), {})
        .queue(call, call.read(x.view()), call.write(result.view()), {}, {0, 2});
  } else {
    run_conv(call, x.view(), weight.view(), result.view(), options, {});
  }
  call.finish();
  return difference(result, 0, [&](const Shape& index) {
    double sum = 0;
    for_each_index({8, 3, 3}, [&](const Shape& tap) {
      sum += x.at({0, tap[0], index[2] + tap[1], index[3] + tap[2]}) *
             weight.at({index[1], tap[0], tap[1], tap[2]});
    });
    return sum;
  });
}

std::string pointwise_fault(const Gpu& gpu) {
  const Sample x = matrix_of(DType::f16, 3, 20, 64);
  const Sample result = matrix_of(DType::f32, 3, 20, 1);
  Call call(gpu);
  queue_pointwise(call, call.write(result.view()),
                  std::array<Link, 3>{
                      {{Step::take, call.read(x.view())}, {Step::multiply, {}, 3}, {Step::sqrt}}});
  call.finish();
  return difference(result, 1e-5, [&](const Shape& index) { return std::sqrt(3 * x.at(index)); });
}

std::string pool_fault(const Gpu& gpu) {
  const Sample x(InlineLayout::contiguous(DType::f16, {1, 2, 3, 70}), 64);
  const Sample result(InlineLayout::contiguous(DType::f32, {1, 2, 3, 1}), 1);
  Call call(gpu);
  queue_pool(call, call.read(x.view()), call.write(result.view()),
             {.pooling = Pooling::sum, .axes = {{{}, {}, {.taps = 70}}}}, {0, 3});
  call.finish();
  return difference(result, 0, [&](const Shape& index) {
    double sum = 0;
    for (int64_t i = 0; i < 70; ++i) sum += x.at({0, index[1], index[2], i});
    return sum;
  });
}

}  // namespace

void check_products(const Gpu& gpu, Faults& faults) {
  note_fault(faults, kFamilyOf<PointwiseJob>, pointwise_fault(gpu));
  note_fault(faults, kFamilyOf<PoolJob>, pool_fault(gpu));
  for (const DType dtype : {DType::f16, DType::bf16})
    note_fault(faults, kFamilyOf<MatmulJob>, matmul_fault(gpu, dtype, 37, 72));
  note_fault(faults, kFamilyOf<FloatMatmulJob>, matmul_fault(gpu, DType::f32, 37, 20));
  note_fault(faults, kFamilyOf<SparseJob>, sparse_fault(gpu, 3, SpmmStrategy::registers));
  note_fault(faults, kFamilyOf<TwoOfFourJob>, sparse_fault(gpu, 2, SpmmStrategy::registers));
  note_fault(faults, kFamilyOf<SparseRowsJob>, sparse_fault(gpu, 3, SpmmStrategy::indices));
  note_fault(faults, kFamilyOf<ConvJob>, conv_fault(gpu, DType::f16, true));
  note_fault(faults, kFamilyOf<VectorConvJob>, conv_fault(gpu, DType::f32, false));
  // These two run after, or before, a family whose faults are not theirs.
  if (faults[kFamilyOf<MatmulJob>].empty())
    note_fault(faults, kFamilyOf<FinishJob>, matmul_fault(gpu, DType::f16, 2, 2048));
  if (faults[kFamilyOf<ConvJob>].empty())
    note_fault(faults, kFamilyOf<PackJob>, conv_fault(gpu, DType::f16, false));
}

}  // namespace bandloom::gpu
