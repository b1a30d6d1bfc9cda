// Convolution in which each channel has its own filter, with vectors along channels and pixels.
#include <algorithm>
#include <limits>
#include <numeric>

#include "core/arithmetic.h"
#include "core/checks.h"
#include "core/element.h"
#include "core/workspace.h"
#include "cpu/conv/kernels.h"
#include "cpu/conv/method.h"
#include "cpu/core_rates.h"
#include "cpu/matmul/kernels.h"

namespace bandloom::detail {
namespace {

// Sums of this many products of bytes stay below 2^24, and so are exact in f32.
constexpr int64_t kMostIntegerTaps = 256;

// Eight channels or more fill a vector of AVX2, which a build for one CPU may lack.
Isa isa_of(const WindowProduct& problem) {
  const bool is_between = problem.groups >= kMaxLanes / 2 && problem.groups < kMaxLanes;
  const bool has_avx2 = std::ranges::count(cpu_info().isas, Isa::avx2) != 0;
  return is_between && has_avx2 ? std::min(problem.isa(), Isa::avx2) : problem.isa();
}

int64_t lanes_of(const WindowProduct& problem) {
  return tile_kernels(isa_of(problem), Dot::f32).lanes;
}

// Pixels with fewer channels than a vector are joined until they fill whole ones.
int64_t joined_pixels(const WindowProduct& problem) {
  const int64_t lanes = lanes_of(problem);
  return problem.x.stride == 1 && problem.groups < lanes ? lanes / std::gcd(problem.groups, lanes)
                                                         : 1;
}

// The kernel widens 16-bit floats itself, unless pixels are joined.
DType ring_type(const WindowProduct& problem) {
  return is_half(problem.dtype) && joined_pixels(problem) == 1 ? problem.dtype : DType::f32;
}

DepthwiseRows rows_of(const WindowProduct& problem) {
  const SlidingWindow& x = problem.x;
  const bool slides = joined_pixels(problem) == 1 &&
                      (x.stride == x.dilation || x.stride == 2 * x.dilation) &&
                      (x.taps.count == 3 || x.taps.count == 5 || x.taps.count == 7);
  return slides ? DepthwiseRows{x.taps.count, x.stride / x.dilation} : DepthwiseRows();
}

class Depthwise final : public ConvMethod {
 public:
  explicit Depthwise(const WindowProduct& problem)
      : ConvMethod(problem),
        rows_(rows_of(problem)),
        kernel_(depthwise_kernel(isa_of(problem), ring_type(problem), rows_)),
        joined_(joined_pixels(problem)),
        step_(joined_ * problem.x.stride / rows_.stride),
        job_{.first_fresh_tap = problem.taps() - problem.y.stride * problem.x.taps.count,
             .weight_stride = round_up(joined_ * problem.groups, lanes_of(problem)),
             .width = joined_ * problem.groups,
             .channels = problem.groups,
             .to_integers = is_byte(problem.dtype),
             .finish = {}} {
    set_packing(joined_ > 1 ? "depthwise, joined" : "depthwise",
                checked_bytes({problem.taps(), job_.weight_stride, 4}, "the packed weight"));
    format_ = {.conversion = {problem.dtype, ring_type(problem), problem.epilogue.a_zero_point},
               .group_elements = 1,
               .overreads = problem.groups < lanes_of(problem),
               .clips = rows_.taps > 1 && step_ == 1,
               .staged_columns = problem.groups,
               .narrow_type = ring_type(problem)};
  }

  std::string explain() const override { return concat("depthwise, ", product().taps(), " taps"); }

  bool run(const Batch& batch) const override {
    const bool direct = batch.out.rows != nullptr && !format_.overreads;
    DepthwiseJob job = job_;
    job.weights = reinterpret_cast<const float*>(batch.operands->weights);
    job.finish = batch.operands->epilogue.finish();
    job.narrows = direct && size_of(batch.operands->epilogue.out()) != 4;
    job.in_stride = step_ * batch.pixel_bytes;
    job.out_stride = joined_ * batch.row_of(0, direct).row_stride;
    job.pixels = ceil_div(batch.pixels, joined_);
    job.inside = {0, (job.pixels - 1) * rows_.stride + rows_.taps};
    if (format_.clips) job.inside = intersection(job.inside, batch.inside[1]);
    const int64_t across = product().x.taps.count;
    for (int64_t row = 0; row < batch.rows; ++row) {
      const Range used = batch.rows_of_taps(product().y, row);
      job.used_taps = {used.begin * across, used.end * across};
      job.taps = batch.taps + row * product().taps();
      job.out = batch.row_of(row, direct).data;
      kernel_(job);
    }
    return direct;
  }

  // Tap, joined pixel, channel.
  void pack(const GatheredWeights& gathered, const ChannelValues& zero_points,
            std::byte* packed) const override {
    auto* const weights = reinterpret_cast<float*>(packed);
    for (int64_t tap = 0; tap < gathered.taps; ++tap) {
      for (int64_t i = 0; i < job_.width; ++i) {
        const int64_t channel = i % job_.channels;
        weights[tap * job_.weight_stride + i] = static_cast<float>(
            load_element(gathered.of_tap(tap).from(0, channel).data, gathered.dtype) -
            zero_points.of_channel<int32_t>(channel));
      }
    }
  }

 private:
  DepthwiseRows rows_;
  DepthwiseKernel kernel_;
  int64_t joined_;
  int64_t step_;  // in pixels
  DepthwiseJob job_;
};

double depthwise_cycles(const WindowProduct& problem) {
  if (problem.depth != 1 || problem.columns != 1 ||
      (is_byte(problem.dtype) && problem.taps() > kMostIntegerTaps)) {
    return std::numeric_limits<double>::infinity();
  }
  const int64_t joined = joined_pixels(problem);
  return static_cast<double>(ceil_div(joined * problem.groups, lanes_of(problem))) /
         static_cast<double>(joined) * core_rates(isa_of(problem)).multiply_add *
         (1.2 * static_cast<double>(problem.taps()) + 6);
}

}  // namespace

const MethodChoice kDepthwiseMethod{
    "depthwise", depthwise_cycles, [](const WindowProduct& problem) -> std::unique_ptr<ConvMethod> {
      return std::make_unique<Depthwise>(problem);
    }};

}  // namespace bandloom::detail
