// GridSample over two or three axes. The taps of a run of outputs serve all channels.
#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "cpu/parallel.h"
#include "graph/ops/operator.h"

namespace bandloom::graph {
namespace {

// A run has this many taps in all, so that they stay in L1.
constexpr int64_t kTapsPerRun = 1024;
constexpr double kCyclesPerTap = 1.5;

struct GridTap {
  int64_t offset;  ///< negative beyond the input
  float weight;
};

class Sampler {
 public:
  explicit Sampler(const Call& call)
      : sides_(call.shape().begin() + 2, call.shape().end()),
        taps_(std::array{2, 1, 4}[choice_of(call.node, "mode", {"linear", "nearest", "cubic"})]),
        outside_(static_cast<Outside>(
            choice_of(call.node, "padding_mode", {"zeros", "border", "reflection"}))),
        aligns_corners_(call.node.integer("align_corners", 0) != 0) {}

  int64_t taps_per_output() const {
    return sides_.size() == 2 ? taps_ * taps_ : taps_ * taps_ * taps_;
  }

  /// `point` has the last axis first.
  void find_taps(const float* point, GridTap* taps) const {
    taps[0] = {0, 1};
    int64_t count = 1;
    int64_t stride = 1;
    for (auto side = sides_.rbegin(); side != sides_.rend(); stride *= *side++, count *= taps_) {
      const std::array<GridTap, 4> own = along_side(*point++, *side);
      for (int64_t i = taps_ - 1; i >= 0; --i) {
        for (int64_t j = 0; j < count; ++j) {
          const bool is_outside = own[i].offset < 0 || taps[j].offset < 0;
          taps[i * count + j] = {is_outside ? -1 : own[i].offset * stride + taps[j].offset,
                                 own[i].weight * taps[j].weight};
        }
      }
    }
  }

 private:
  enum class Outside : uint8_t { zeros, border, reflection };

  // In f32, as torch and ONNX Runtime place their samples.
  std::array<GridTap, 4> along_side(float coordinate, int64_t size) const {
    constexpr float kFar = 0x1p40F;
    const auto length = static_cast<float>(size);
    float place =
        aligns_corners_ ? (coordinate + 1) / 2 * (length - 1) : ((coordinate + 1) * length - 1) / 2;
    place = place > -kFar ? std::min(place, kFar) : -kFar;
    if (taps_ == 1) return {{{source(std::llrint(place), size), 1}}};
    auto first = static_cast<int64_t>(place);
    if (static_cast<float>(first) > place) --first;
    const float t = place - static_cast<float>(first);
    if (taps_ == 2) return {{{source(first, size), 1 - t}, {source(first + 1, size), t}}};
    // Keys' cubic with a = -0.75.
    const auto inner = [](float x) { return (1.25F * x - 2.25F) * x * x + 1; };
    const auto outer = [](float x) { return ((-0.75F * x + 3.75F) * x - 6) * x + 3; };
    return {{{source(first - 1, size), outer(t + 1)},
             {source(first, size), inner(t)},
             {source(first + 1, size), inner(1 - t)},
             {source(first + 2, size), outer(2 - t)}}};
  }

  int64_t source(int64_t index, int64_t size) const {
    if (index >= 0 && index < size) return index;
    if (outside_ == Outside::zeros) return -1;
    if (outside_ == Outside::border || size == 1) return index < 0 ? 0 : size - 1;
    // The mirrors stand on the outermost pixels' centres, or on their edges.
    const int64_t period = 2 * (aligns_corners_ ? size - 1 : size);
    index = (index % period + period) % period;
    return index < size ? index : period - index - (aligns_corners_ ? 0 : 1);
  }

  Dims sides_;
  int64_t taps_;  ///< along each axis
  Outside outside_;
  bool aligns_corners_;
};

// With `kTaps` of 0, their number is `count`.
template <int64_t kTaps>
void sum_taps(const float* plane, const GridTap* taps, int64_t count, std::span<float> out) {
  for (float& result : out) {
    float sum = 0;
#pragma GCC unroll 4
    for (int64_t i = 0; i < (kTaps == 0 ? count : kTaps); ++i, ++taps) {
      if (taps->offset >= 0) sum += plane[taps->offset] * taps->weight;
    }
    result = sum;
  }
}

Layouts infer_grid_sample(const Call& call) {
  const int rank = call.rank();
  const Dims& grid = call.shape(1);
  if ((rank != 4 && rank != 5) || call.rank(1) != rank || grid[0] != call.shape()[0] ||
      grid.back() != rank - 2 || product(call.shape(), 2, rank) == 0) {
    fail("a grid of shape ", grid, " does not suit an input of shape ", call.shape());
  }
  if (call.dtype() != DType::f32 || call.dtype(1) != DType::f32) {
    fail<TypeError>("it takes float32, float16 or bfloat16, not ",
                    call.dtype(call.dtype() == DType::f32 ? 1 : 0));
  }
  const Sampler checked(call);
  Dims shape{call.shape()[0], call.shape()[1]};
  shape.insert(shape.end(), grid.begin() + 1, grid.end() - 1);
  return like_input(call, shape);
}

void evaluate_grid_sample(const Call& call) {
  const Sampler sampler(call);
  const int64_t channels = call.shape()[1];
  const int64_t axes = call.rank() - 2;
  const int64_t inputs = product(call.shape(), 2, call.rank());
  const int64_t outputs = product(call.shape(1), 1, call.rank() - 1);
  const int64_t count = sampler.taps_per_output();
  const int64_t length = kTapsPerRun / count;
  const int64_t runs_per_image = detail::ceil_div(outputs, length);
  const auto run = [&](int64_t image, int64_t first) {
    const auto* const grid = static_cast<const float*>(call.in[1].data) + image * outputs * axes;
    const int64_t end = std::min(first + length, outputs);
    std::array<GridTap, kTapsPerRun> taps;
    for (int64_t i = first; i < end; ++i)
      sampler.find_taps(grid + i * axes, &taps[(i - first) * count]);
    for (int64_t plane = image * channels; plane < (image + 1) * channels; ++plane) {
      float* const out = static_cast<float*>(call.out[0].data) + plane * outputs;
      (count == 4 ? sum_taps<4>
                  : sum_taps<0>)(static_cast<const float*>(call.in[0].data) + plane * inputs,
                                 taps.data(), count, {out + first, out + end});
    }
  };
  const int64_t runs = call.shape()[0] * runs_per_image;
  const double cycles = kCyclesPerTap * static_cast<double>(runs * kTapsPerRun * (channels + 8));
  const int workers = detail::workers_for(cycles, call.max_workers);
  const int64_t tasks = std::min(detail::tasks_for(cycles, workers), runs);
  detail::parallel_for(*call.executor, tasks, workers, [&](int64_t task, int /*worker*/) {
    const Range own = detail::even_share(runs, tasks, task);
    for (int64_t i = own.begin; i < own.end; ++i)
      run(i / runs_per_image, i % runs_per_image * length);
  });
}

}  // namespace

std::span<const Operator> grid_sample_operators() {
  static constexpr std::array kOperators{
      Operator{"GridSample", 2, 2, infer_grid_sample, evaluate_grid_sample}};
  return kOperators;
}

}  // namespace bandloom::graph
