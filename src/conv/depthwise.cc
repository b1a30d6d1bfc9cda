// Convolution in which each channel has its own filter, with vectors along channels and pixels.
#include <limits>
#include <numeric>

#include "conv/kernels.h"
#include "conv/method.h"
#include "core/arithmetic.h"
#include "core/checks.h"
#include "core/element.h"
#include "matmul/kernels.h"

namespace bandloom::detail {
namespace {

// Sums of this many products of bytes stay below 2^24, and so are exact in f32.
constexpr int64_t kMostIntegerTaps = 256;

int64_t lanes_of(const ConvProblem& problem) {
  return tile_kernels(problem.isa(), Dot::f32).lanes;
}

// Pixels with fewer channels than a vector are joined until they fill whole ones.
int64_t joined_pixels(const ConvProblem& problem) {
  const int64_t lanes = lanes_of(problem);
  return problem.x.stride == 1 && problem.groups < lanes ? lanes / std::gcd(problem.groups, lanes)
                                                         : 1;
}

// The kernel widens 16-bit floats itself, unless pixels are joined.
DType ring_type(const ConvProblem& problem) {
  return is_half(problem.dtype) && joined_pixels(problem) == 1 ? problem.dtype : DType::f32;
}

int64_t sliding_taps(const ConvProblem& problem) {
  const bool slides = joined_pixels(problem) == 1 && problem.x.stride == problem.x.dilation;
  return slides ? problem.x.taps.count : 0;
}

class Depthwise final : public ConvMethod {
 public:
  explicit Depthwise(const ConvProblem& problem)
      : kernel_(depthwise_kernel(problem.isa(), ring_type(problem), sliding_taps(problem))),
        joined_(joined_pixels(problem)),
        stride_(problem.x.stride),
        job_{.tap_count = problem.taps(),
             .weight_stride = round_up(joined_ * problem.groups, lanes_of(problem)),
             .width = joined_ * problem.groups,
             .channels = problem.groups,
             .to_integers = is_byte(problem.dtype),
             .finish = {}} {
    WeightKey key = problem.key;
    key.layout = joined_ > 1 ? "depthwise, joined" : "depthwise";
    weights_ = problem.weights->packing(
        key, [&](const GatheredWeights& gathered) { return pack(problem, gathered); });
    job_.weights = reinterpret_cast<const float*>(weights_->data.data());
    format_ = {
        .conversion = {problem.dtype, ring_type(problem), problem.epilogue->quant.a_zero_point},
        .group_elements = 1,
        .overreads = problem.groups < lanes_of(problem),
        .staged_columns = problem.groups,
        .narrow_type = ring_type(problem)};
    epilogue_ = CompiledEpilogue(problem.isa(), *problem.epilogue, job_.to_integers, problem.out,
                                 {problem.groups});
  }

  std::string explain() const override { return concat("depthwise, ", job_.tap_count, " taps"); }

  bool run(const Batch& batch) const override {
    const bool direct = batch.out.rows != nullptr && !format_.overreads;
    DepthwiseJob job = job_;
    job.finish = epilogue_.finish();
    job.narrows = direct && size_of(epilogue_.out()) != 4;
    job.in_stride = joined_ * stride_ * batch.pixel_bytes;
    job.out_stride = joined_ * batch.row_of(0, direct).row_stride;
    job.pixels = ceil_div(batch.pixels, joined_);
    for (int64_t row = 0; row < batch.rows; ++row) {
      job.taps = batch.taps + row * job.tap_count;
      job.out = batch.row_of(row, direct).data;
      kernel_(job);
    }
    return direct;
  }

 private:
  // Tap, joined pixel, channel.
  Packing pack(const ConvProblem& problem, const GatheredWeights& gathered) const {
    Packing packing{zeroed_buffer({gathered.taps, job_.weight_stride, 4})};
    auto* const weights = reinterpret_cast<float*>(packing.data.data());
    for (int64_t tap = 0; tap < gathered.taps; ++tap) {
      for (int64_t i = 0; i < job_.width; ++i) {
        const int64_t channel = i % problem.groups;
        weights[tap * job_.weight_stride + i] = static_cast<float>(
            load_element(gathered.of_tap(tap).from(0, channel).data, gathered.dtype) -
            of_channel(problem.key.zero_points, channel, 0));
      }
    }
    return packing;
  }

  DepthwiseKernel kernel_;
  int64_t joined_;
  int64_t stride_;
  DepthwiseJob job_;
  std::shared_ptr<const Packing> weights_;
};

double depthwise_cycles(const ConvProblem& problem) {
  if (problem.depth != 1 || problem.columns != 1 ||
      (is_byte(problem.dtype) && problem.taps() > kMostIntegerTaps)) {
    return std::numeric_limits<double>::infinity();
  }
  const int64_t joined = joined_pixels(problem);
  return static_cast<double>(ceil_div(joined * problem.groups, lanes_of(problem))) /
         static_cast<double>(joined) * (0.6 * static_cast<double>(problem.taps()) + 3);
}

}  // namespace

const MethodChoice kDepthwiseMethod{"depthwise", depthwise_cycles,
                                    [](const ConvProblem& problem) -> std::unique_ptr<ConvMethod> {
                                      return std::make_unique<Depthwise>(problem);
                                    }};

}  // namespace bandloom::detail
