// What a model has between its convolutions: element-wise chains, pools and pads.
#include "activations.h"
#include "elements.h"
#include "families.h"

namespace bandloom::gpu {
namespace {

using Run = float[kPointwiseRun];

template <class Visit>
BANDLOOM_DEVICE auto with_tensor_type(DType dtype, const Visit& visit) {
  return dtype == DType::i8 ? visit(int8_t{}) : with_type(dtype, visit);
}

// A thread's values of any operand.
class RunOf {
 public:
  BANDLOOM_DEVICE RunOf(const PointwiseJob& job, int index) {
    BANDLOOM_UNROLL(4)
    for (int axis = 0; axis < kPointwiseRank; ++axis) {
      const Quotient split = job.sizes[axis].divide(index);
      at_[axis] = split.rest;
      index = split.whole;
    }
    step_ = job.takes_neighbours ? 1 : job.sizes[0].value();
    if (job.takes_neighbours) at_[0] *= kPointwiseRun;
    left_ = job.inner - at_[0];
  }

  BANDLOOM_DEVICE void load(const Operand& operand, Run& to) const {
    BANDLOOM_UNROLL(8)
    for (float& value : to) value = operand.scalar;
    if (operand.data == nullptr) return;
    with_tensor_type(operand.dtype, [&]<class T>(T) {
      constexpr int kPacked = std::min<int>(kPointwiseRun, 16 / sizeof(T));
      const T* const from = element_at<T>(operand.data, offset_in(operand));
      const bool packs = operand.packs && left_ >= kPointwiseRun;
      BANDLOOM_UNROLL(2)
      for (int first = 0; first < kPointwiseRun; first += kPacked) {
        Pack<T, kPacked> pack{};
        if (packs) pack = load_pack<kPacked>(from + first);
        BANDLOOM_UNROLL(8)
        for (int i = 0; i < kPacked; ++i) {
          if (!packs && exists(first + i))
            pack.at[i] = load_global(from + (first + i) * step_ * operand.strides[0]);
          to[first + i] = widen(pack.at[i]);
        }
      }
    });
  }

  BANDLOOM_DEVICE void store(const Operand& operand, const Run& values) const {
    with_tensor_type(operand.dtype, [&]<class T>(T) {
      T* const to = element_at<T>(const_cast<void*>(operand.data), offset_in(operand));
      if (operand.packs && left_ >= kPointwiseRun) return store_pack<kPointwiseRun>(to, values);
      BANDLOOM_UNROLL(8)
      for (int i = 0; i < kPointwiseRun; ++i) {
        if (exists(i)) store_global(to + i * step_ * operand.strides[0], narrow<T>(values[i]));
      }
    });
  }

 private:
  BANDLOOM_DEVICE bool exists(int i) const { return i * step_ < left_; }
  BANDLOOM_DEVICE int64_t offset_in(const Operand& operand) const {
    int64_t offset = 0;
    BANDLOOM_UNROLL(4)
    for (int axis = 0; axis < kPointwiseRank; ++axis) offset += at_[axis] * operand.strides[axis];
    return offset;
  }

  int at_[kPointwiseRank];
  int step_;
  int left_;
};

BANDLOOM_DEVICE float softplus(float x) {
  return greater(x, 0) + log1pf(expf(-fabsf(x)));
}

BANDLOOM_DEVICE void apply(Step step, Run& values, const Run& operands) {
  const auto each = [&](const auto& function) {
    BANDLOOM_UNROLL(8)
    for (int i = 0; i < kPointwiseRun; ++i) values[i] = function(values[i], operands[i]);
  };
  // clang-format off
  switch (step) {
    case Step::take: return each([](float, float y) { return y; });
    case Step::add: return each([](float x, float y) { return x + y; });
    case Step::subtract: return each([](float x, float y) { return x - y; });
    case Step::subtract_from: return each([](float x, float y) { return y - x; });
    case Step::multiply: return each([](float x, float y) { return x * y; });
    case Step::divide: return each([](float x, float y) { return x / y; });
    case Step::divide_into: return each([](float x, float y) { return y / x; });
    case Step::min: return each([](float x, float y) { return lesser(x, y); });
    case Step::max: return each([](float x, float y) { return greater(x, y); });
    case Step::power: return each([](float x, float y) { return powf(x, y); });
    case Step::slope: return each([](float x, float y) { return sloped(x, y); });
    case Step::elu: return each([](float x, float y) { return x < 0 ? y * expm1f(x) : x; });
    case Step::swish: return each([](float x, float y) { return gated(x, sigmoid(x * y)); });
    case Step::abs: return each([](float x, float) { return fabsf(x); });
    case Step::sqrt: return each([](float x, float) { return sqrtf(x); });
    case Step::exp: return each([](float x, float) { return expf(x); });
    case Step::round: return each([](float x, float) { return rintf(x); });
    case Step::truncate: return each([](float x, float) { return truncf(x); });
    case Step::softplus: return each([](float x, float) { return softplus(x); });
    case Step::mish: return each([](float x, float) { return gated(x, tanhf(softplus(x))); });
    case Step::hard_swish: return each([](float x, float) { return gated(x, lesser(greater(x / 6 + 0.5F, 0), 1)); });
    case Step::tanh: return each([](float x, float) { return tanhf(x); });
    case Step::sigmoid: return each([](float x, float) { return sigmoid(x); });
    case Step::gelu: return each([](float x, float) { return gelu(x); });
    case Step::gelu_tanh: return each([](float x, float) { return gelu_by_tanh(x); });
  }
  // clang-format on
}

BANDLOOM_KERNEL(kThreads, 3) void apply_steps(BANDLOOM_JOB PointwiseJob job) {
  const int index = block_index() * kThreads + thread_index();
  if (index >= job.threads) return;
  const RunOf run(job, index);
  Run values = {};
  BANDLOOM_UNROLL(1)
  for (int i = 0; i < job.count; ++i) {
    Run operands;
    run.load(job.operands[i], operands);
    apply(job.steps[i], values, operands);
  }
  run.store(job.out, values);
}

BANDLOOM_DEVICE float pooled(Pooling pooling, float so_far, float value) {
  if (pooling == Pooling::max) return greater(so_far, value);
  return pooling == Pooling::min ? lesser(so_far, value) : so_far + value;
}

BANDLOOM_KERNEL(kThreads, 3) void pool_windows(BANDLOOM_JOB PoolJob job) {
  const int64_t thread = int64_t{block_index()} * kThreads + thread_index();
  const int lane = job.lanes == 1 ? 0 : thread_index() % kWarp;
  int index = static_cast<int>(job.lanes == 1 ? thread : thread / kWarp);
  if (index >= job.outputs) return;
  int at[3] = {};
  BANDLOOM_UNROLL(3)
  for (int i = 0; i < 3; ++i) {
    const Quotient split = job.counts[i].divide(index);
    BANDLOOM_UNROLL(3)
    for (int axis = 0; axis < 3; ++axis) {
      if (job.order[i] == axis) at[axis] = job.windows[axis].positions.first + split.rest;
    }
    index = split.whole;
  }

  const auto input_at = [&](int axis, int tap) {
    const Window& window = job.windows[axis];
    return window.source(window.start + at[axis] * window.stride + tap * window.dilation, job.mode);
  };
  const bool is_extreme = job.pooling == Pooling::max || job.pooling == Pooling::min;
  // Adding to -0 keeps the sign of a zero that is only copied.
  const float nothing = !is_extreme ? -0.0F : job.pooling == Pooling::max ? -INFINITY : INFINITY;
  float result = nothing;
  for (int c = 0; c < job.windows[0].taps; ++c) {
    for (int y = 0; y < job.windows[1].taps; ++y) {
      const int channel = input_at(0, c);
      const int row = input_at(1, y);
      float of_row = nothing;
      for (int x = lane; x < job.windows[2].taps; x += job.lanes) {
        const int column = input_at(2, x);
        const auto load = [&]<class T>(T) {
          return widen(
              load_global(element_at<T>(job.in, job.in_strides.of(index, channel, row, column))));
        };
        const bool is_padding = channel < 0 || row < 0 || column < 0;
        if (is_padding && job.pooling != Pooling::copy) continue;
        of_row =
            pooled(job.pooling, of_row, is_padding ? job.fill : with_tensor_type(job.from, load));
      }
      result = pooled(job.pooling, result, of_row);
    }
  }
  for (int distance = job.lanes / 2; distance > 0; distance /= 2) {
    result = pooled(job.pooling, result,
                    bits_as<float>(from_lane(bits_as<uint32_t>(result), lane ^ distance)));
  }
  if (lane != 0) return;

  if (job.pooling == Pooling::mean || job.pooling == Pooling::mean_with_padding) {
    float count = 1;
    BANDLOOM_UNROLL(3)
    for (int axis = 0; axis < 3; ++axis) {
      const Window& window = job.windows[axis];
      const int first = window.start + at[axis] * window.stride;
      const int begin = job.pooling == Pooling::mean ? 0 : window.start;
      const int end = job.pooling == Pooling::mean ? window.size : job.padded_ends[axis];
      const auto taps_before = [&](int limit) {
        return std::min(std::max(limit - first + window.dilation - 1, 0) / window.dilation,
                        window.taps);
      };
      count *= static_cast<float>(taps_before(end) - taps_before(begin));
    }
    result /= count;
  }
  with_tensor_type(job.to, [&]<class T>(T) {
    store_global(element_at<T>(job.out, job.out_strides.of(index, at[0], at[1], at[2])),
                 narrow<T>(result));
  });
}

}  // namespace

Kernel<PointwiseJob> kernel_for(const PointwiseJob& /*job*/) {
  return &apply_steps;
}

Kernel<PoolJob> kernel_for(const PoolJob& /*job*/) {
  return &pool_windows;
}

}  // namespace bandloom::gpu
