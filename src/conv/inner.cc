// Convolution by inner products along the channels, for too few columns to fill a vector.
#include <algorithm>

#include "conv/method.h"
#include "core/arithmetic.h"
#include "core/checks.h"
#include "core/element.h"
#include "matmul/kernels.h"

namespace bandloom::detail {
namespace {

DType factor_type(const ConvProblem& problem) {
  return is_byte(problem.dtype) ? kWords : DType::f32;
}

// Taps per run.
int64_t joined_taps(const ConvProblem& problem) {
  return problem.joins_taps() ? std::max<int64_t>(problem.x.taps.count, 1) : 1;
}

class Inner final : public ConvMethod {
 public:
  explicit Inner(const ConvProblem& problem)
      : size_(size_of(factor_type(problem))),
        kernels_(inner_kernels(problem.isa(), factor_type(problem))),
        groups_(problem.groups),
        columns_(problem.columns),
        stride_(problem.x.stride),
        runs_(problem.taps() / joined_taps(problem)),
        run_depth_(problem.depth * joined_taps(problem)),
        run_bytes_(round_up(run_depth_, kernels_.lanes) * size_) {
    WeightKey key = problem.key;
    key.layout = problem.joins_taps() ? "inner, joined" : "inner";
    weights_ = problem.weights->packing(
        key, [&](const GatheredWeights& gathered) { return pack(problem, gathered); });
    format_ = {
        .conversion = {problem.dtype, factor_type(problem), problem.epilogue->quant.a_zero_point},
        .group_elements = problem.depth,
        .joins_taps = problem.joins_taps(),
        .staged_columns = groups_ * columns_,
        .batch = 48};
    epilogue_ = CompiledEpilogue(problem.isa(), *problem.epilogue, is_byte(problem.dtype),
                                 problem.out, {groups_ * columns_, problem.channels});
  }

  std::string explain() const override {
    return concat("inner products, ", runs_, " runs of ", run_depth_);
  }

  bool run(const Batch& batch) const override {
    for (int64_t row = 0; row < batch.rows; ++row) {
      const Matrix sums{batch.staging.from(row, 0).data, batch.staging.column_stride, 4};
      for (int64_t group = 0; group < groups_; ++group) {
        for (int64_t i = 0; i < columns_; i += kFewRows) {
          const int64_t column = group * columns_ + i;
          kernels_.by_few[std::min(kFewRows, columns_ - i) - 1]({
              .many = batch.taps + row * runs_,
              .many_offset = group * format_.group_elements * size_,
              .many_stride = stride_ * batch.pixel_bytes,
              .count = batch.pixels,
              .taps = runs_,
              .depth = run_depth_,
              .few = weights_->data.data() + column * runs_ * run_bytes_,
              .few_stride = runs_ * run_bytes_,
              .out = sums.from(0, column),
          });
        }
      }
      epilogue_.finish_run(sums.data, batch.pixels * format_.staged_columns);
    }
    return false;
  }

 private:
  // Column, run, tap, channel.
  Packing pack(const ConvProblem& problem, const GatheredWeights& gathered) const {
    Packing packing{zeroed_buffer({gathered.columns, runs_, run_bytes_})};
    for (int64_t column = 0; column < gathered.columns; ++column) {
      const Converter convert(problem.isa(),
                              {gathered.dtype, factor_type(problem),
                               of_channel(problem.key.zero_points, problem.channels[column], 0)});
      const ConstMatrix all = gathered.of_tap(0).from(0, column);
      convert({all.data, run_depth_ * all.row_stride, all.row_stride},
              {packing.data.data() + column * runs_ * run_bytes_, run_bytes_, size_}, runs_,
              run_depth_);
    }
    return packing;
  }

  int64_t size_;
  InnerKernels kernels_;
  int64_t groups_;
  int64_t columns_;
  int64_t stride_;
  int64_t runs_;
  int64_t run_depth_;
  int64_t run_bytes_;
  std::shared_ptr<const Packing> weights_;
};

double inner_cycles(const ConvProblem& problem) {
  const int64_t lanes = inner_kernels(problem.isa(), factor_type(problem)).lanes;
  const int64_t runs = problem.taps() / joined_taps(problem);
  const auto steps =
      static_cast<double>(runs * (ceil_div(problem.depth * joined_taps(problem), lanes) + 1));
  // The input is loaded again for every few columns, across cache lines unless pixels fill them.
  const auto columns = static_cast<double>(problem.columns);
  const auto passes = static_cast<double>(ceil_div(problem.columns, kFewRows));
  const double per_step = 0.55 * columns + (problem.depth % lanes == 0 ? 0.3 : 0.7) * passes;
  return static_cast<double>(problem.groups) * (steps * per_step + 4 * columns + 4);
}

}  // namespace

const MethodChoice kInnerMethod{"inner", inner_cycles,
                                [](const ConvProblem& problem) -> std::unique_ptr<ConvMethod> {
                                  return std::make_unique<Inner>(problem);
                                }};

}  // namespace bandloom::detail
