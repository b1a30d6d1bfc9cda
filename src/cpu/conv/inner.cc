// Convolution by inner products along the channels, for too few columns to fill a vector.
#include <algorithm>

#include "core/arithmetic.h"
#include "core/checks.h"
#include "core/element.h"
#include "core/workspace.h"
#include "cpu/conv/method.h"
#include "cpu/core_rates.h"
#include "cpu/matmul/kernels.h"

namespace bandloom::detail {
namespace {

DType factor_type(const WindowProduct& problem) {
  return is_byte(problem.dtype) ? kWords : DType::f32;
}

// Taps per run.
int64_t joined_taps(const WindowProduct& problem) {
  return problem.joins_taps() ? std::max<int64_t>(problem.x.taps.count, 1) : 1;
}

class Inner final : public ConvMethod {
 public:
  explicit Inner(const WindowProduct& problem)
      : ConvMethod(problem),
        size_(size_of(factor_type(problem))),
        kernels_(inner_kernels(problem.isa(), factor_type(problem))),
        groups_(problem.groups),
        columns_(problem.columns),
        stride_(problem.x.stride),
        runs_(problem.taps() / joined_taps(problem)),
        run_depth_(problem.depth * joined_taps(problem)),
        run_bytes_(round_up(run_depth_, kernels_.lanes) * size_) {
    set_packing(problem.joins_taps() ? "inner, joined" : "inner",
                checked_bytes({groups_ * columns_, runs_, run_bytes_}, "the packed weight"));
    format_ = {.conversion = {problem.dtype, factor_type(problem), problem.epilogue.a_zero_point},
               .group_elements = problem.depth,
               .joins_taps = problem.joins_taps(),
               .staged_columns = groups_ * columns_,
               .batch = 48};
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
              .few = batch.operands->weights + column * runs_ * run_bytes_,
              .few_stride = runs_ * run_bytes_,
              .out = sums.from(0, column),
          });
        }
      }
      batch.operands->epilogue.finish_run(sums.data, batch.pixels * format_.staged_columns);
    }
    return false;
  }

  // Column, run, tap, channel.
  void pack(const GatheredWeights& gathered, const ChannelValues& zero_points,
            std::byte* packed) const override {
    const WindowProduct& problem = product();
    for (int64_t column = 0; column < gathered.columns; ++column) {
      const Converter convert(problem.isa(),
                              {gathered.dtype, factor_type(problem),
                               zero_points.of_channel<int32_t>(problem.channel_of(column))});
      const ConstMatrix all = gathered.of_tap(0).from(0, column);
      convert({all.data, run_depth_ * all.row_stride, all.row_stride},
              {packed + column * runs_ * run_bytes_, run_bytes_, size_}, runs_, run_depth_);
    }
  }

 private:
  int64_t size_;
  InnerKernels kernels_;
  int64_t groups_;
  int64_t columns_;
  int64_t stride_;
  int64_t runs_;
  int64_t run_depth_;
  int64_t run_bytes_;
};

double inner_cycles(const WindowProduct& problem) {
  const int64_t lanes = inner_kernels(problem.isa(), factor_type(problem)).lanes;
  const int64_t runs = problem.taps() / joined_taps(problem);
  const auto steps =
      static_cast<double>(runs * (ceil_div(problem.depth * joined_taps(problem), lanes) + 1));
  // The input is loaded again for every few columns, across cache lines unless pixels fill them.
  const auto columns = static_cast<double>(problem.columns);
  const auto passes = static_cast<double>(ceil_div(problem.columns, kFewRows));
  const CoreRates rates = core_rates(problem.isa());
  const double per_step = 1.1 * rates.multiply_add * columns +
                          (problem.depth % lanes == 0 ? 0.6 : 1.4) * rates.load * passes;
  // Each sum ends in shuffles across its lanes.
  return static_cast<double>(problem.groups) *
         (steps * per_step + 8 * rates.multiply_add * (columns + 1));
}

}  // namespace

const MethodChoice kInnerMethod{"inner", inner_cycles,
                                [](const WindowProduct& problem) -> std::unique_ptr<ConvMethod> {
                                  return std::make_unique<Inner>(problem);
                                }};

}  // namespace bandloom::detail
