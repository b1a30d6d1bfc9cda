// Pools over any number of axes, one output at a time. Pools of pictures are streamed instead.
#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/ops/broadcast.h"
#include "graph/ops/window.h"

namespace bandloom::graph {
namespace {

Layouts infer_pool(const Call& call) {
  Dims shape = output_shape(call, 0);
  shape[1] = call.shape()[1];
  Layouts layouts{{call.dtype(), shape, {}}};
  if (call.node.is("MaxPool") && call.node.outputs.size() > 1) {
    layouts.push_back({DType::i64, shape, {}});
  }
  return layouts;
}

struct Pooled {
  double value = 0;
  Wide place = 0;  ///< of the largest, in its plane
};

Pooled pool_one(const Call& call, const std::vector<WindowAxis>& window, const double* plane,
                const Dims& position) {
  const bool takes_largest = call.node.is("MaxPool");
  const bool counts_padding = call.node.integer("count_include_pad", 0) != 0;
  const bool is_column_major = call.node.integer("storage_order", 0) != 0;
  const Dims sizes(call.shape().begin() + 2, call.shape().end());
  Dims first;
  Dims counts;
  double divisor = 1;
  for (size_t i = 0; i < window.size(); ++i) {
    const WindowAxis& axis = window[i];
    const int64_t start = position[i] * axis.stride - axis.before;
    const Range taps = axis.taps_within(start, {0, sizes[i]});
    first.push_back(start + taps.begin * axis.dilation);
    counts.push_back(taps.size());
    divisor *= static_cast<double>(axis.divisor(position[i], sizes[i], counts_padding));
  }
  Pooled result{takes_largest ? -std::numeric_limits<double>::infinity() : 0};
  Dims tap(window.size());
  for (bool more = std::ranges::min(counts) > 0; more; more = advance(tap, counts)) {
    int64_t by_rows = 0;
    int64_t by_columns = 0;
    for (int i = 0; i < std::ssize(window); ++i) {
      const int64_t index = first[i] + tap[i] * window[i].dilation;
      by_rows = by_rows * sizes[i] + index;
      by_columns += index * product(sizes, 0, i);
    }
    const double value = plane[by_rows];
    if (!takes_largest) {
      result.value += value / divisor;
    } else if (value > result.value || std::isnan(value)) {
      result = {value, is_column_major ? by_columns : by_rows};
    }
  }
  return result;
}

void evaluate_pool(const Call& call) {
  const std::vector<WindowAxis> window = window_of(call);
  const std::vector<double> values = reals_of(call.in[0]);
  const int64_t area = product(call.shape(), 2, call.rank());
  const Dims sizes(call.out[0].layout.shape.begin() + 2, call.out[0].layout.shape.end());
  int64_t at = 0;
  for (int64_t first = 0; first < std::ssize(values); first += area) {
    Dims position(sizes.size());
    do {
      Pooled pooled = pool_one(call, window, &values[first], position);
      store_run(call.dtype(), &pooled.value, 1,
                static_cast<std::byte*>(call.out[0].data) + at * size_of(call.dtype()));
      pooled.place += first;
      if (call.out.size() > 1) {
        store_run(DType::i64, &pooled.place, 1, static_cast<int64_t*>(call.out[1].data) + at);
      }
      ++at;
    } while (advance(position, sizes));
  }
}

}  // namespace

std::span<const Operator> pool_operators() {
  static constexpr std::array kOperators{Operator{"MaxPool", 1, 1, infer_pool, evaluate_pool},
                                         Operator{"AveragePool", 1, 1, infer_pool, evaluate_pool}};
  return kOperators;
}

}  // namespace bandloom::graph
