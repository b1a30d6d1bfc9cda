// Operators that take or give tuples of indices: GatherND, ScatterND, ArgMax and ArgMin.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/element.h"
#include "graph/ops/operator.h"

namespace bandloom::graph {
namespace {

// The indices are (batch..., tuples..., depth), and each tuple picks a block of the data.
struct Tuples {
  int batch_axes;
  int end_axis;  ///< of the data, after those that a tuple indexes

  explicit Tuples(const Call& call) {
    const int64_t batch = call.node.integer("batch_dims", 0);
    const Dims& shape = call.shape(1);
    if (batch < 0 || batch >= call.rank(1) || shape.back() < 1 ||
        batch + shape.back() > call.rank() ||
        !std::equal(shape.begin(), shape.begin() + batch, call.shape().begin())) {
      fail("indices of shape ", shape, " do not suit data of shape ", call.shape());
    }
    batch_axes = static_cast<int>(batch);
    end_axis = static_cast<int>(batch + shape.back());
  }

  Dims picked_shape(const Call& call) const {
    Dims shape(call.shape(1).begin(), call.shape(1).end() - 1);
    shape.insert(shape.end(), call.shape().begin() + end_axis, call.shape().end());
    return shape;
  }

  int64_t block_elements(const Call& call) const {
    return product(call.shape(), end_axis, call.rank());
  }

  /// Calls `visit(tuple, block)` with the numbers of both.
  template <class Visit>
  void for_each(const Call& call, const Visit& visit) const {
    const Dims indices = call.integers(1);
    const int64_t per_batch = product(call.shape(1), batch_axes, call.rank(1) - 1);
    auto index = indices.begin();
    for (int64_t tuple = 0; index != indices.end(); ++tuple) {
      int64_t block = tuple / per_batch;
      for (int axis = batch_axes; axis < end_axis; ++axis, ++index) {
        const int64_t size = call.shape()[axis];
        if (*index < -size || *index >= size) {
          fail("index ", *index, " is out of range for size ", size);
        }
        block = block * size + *index + (*index < 0 ? size : 0);
      }
      visit(tuple, block);
    }
  }
};

void evaluate_gather_nd(const Call& call) {
  const Tuples tuples(call);
  const int64_t bytes = tuples.block_elements(call) * size_of(call.dtype());
  tuples.for_each(call, [&](int64_t tuple, int64_t block) {
    std::memcpy(static_cast<std::byte*>(call.out[0].data) + tuple * bytes,
                static_cast<const std::byte*>(call.in[0].data) + block * bytes, bytes);
  });
}

// The operator that combines an update with what is there.
Node combiner_of(const Node& scatter) {
  constexpr std::array kOperators{"Identity", "Add", "Mul", "Min", "Max"};
  const int reduction = choice_of(scatter, "reduction", {"none", "add", "mul", "min", "max"});
  return {kOperators.at(reduction), {0, 0}};
}

Layouts infer_scatter_nd(const Call& call) {
  combiner_of(call.node);
  if (call.node.has("batch_dims")) fail("it takes no batch_dims");
  const Dims shape = Tuples(call).picked_shape(call);
  if (call.shape(2) != shape || call.dtype(2) != call.dtype()) {
    fail("its updates are ", call.dtype(2), ' ', call.shape(2), ", not ", call.dtype(), ' ', shape);
  }
  return {call.in[0].layout};
}

void evaluate_scatter_nd(const Call& call) {
  copy_view(call.in[0], call.out[0], *call.executor, call.max_workers);
  const Tuples tuples(call);
  const Node combiner = combiner_of(call.node);
  const Layout layout = Layout::contiguous(call.dtype(), {tuples.block_elements(call)});
  const int64_t bytes = layout.byte_count();
  const bool replaces = combiner.is("Identity");
  tuples.for_each(call, [&](int64_t tuple, int64_t block) {
    void* const to = static_cast<std::byte*>(call.out[0].data) + block * bytes;
    const void* const from = static_cast<const std::byte*>(call.in[2].data) + tuple * bytes;
    if (replaces) {
      std::memcpy(to, from, bytes);
    } else {
      find_operator(combiner)->evaluate({combiner, {{to, layout}, {from, layout}}, {{to, layout}}});
    }
  });
}

int searched_axis(const Call& call) {
  return checked_axis(call.node.integer("axis", 0), call.rank());
}

Layouts infer_arg(const Call& call) {
  Dims shape = call.shape();
  const auto axis = shape.begin() + searched_axis(call);
  if (std::exchange(*axis, 1) == 0) fail("its axis of shape ", call.shape(), " is empty");
  if (call.node.integer("keepdims", 1) == 0) shape.erase(axis);
  return {{DType::i64, shape, {}}};
}

// A NaN beats every number, as in NumPy and torch.
template <class Number>
void find_extremes(const Call& call) {
  const int axis = searched_axis(call);
  const int64_t inner = product(call.shape(), axis + 1, call.rank());
  const int64_t size = size_of(call.dtype());
  const bool finds_most = call.node.is("ArgMax");
  const bool takes_last = call.node.integer("select_last_index", 0) != 0;
  const auto is_worse = [&](Number a, Number b) {
    const auto is_nan = [](Number x) { return std::isnan(static_cast<double>(x)); };
    return is_nan(b) ? !is_nan(a) : finds_most ? a < b : a > b;
  };
  std::vector<Number> line(call.shape()[axis]);
  const int64_t length = std::ssize(line);
  for (int64_t i = 0; i < call.out[0].layout.element_count(); ++i) {
    const int64_t first = i / inner * length * inner + i % inner;
    load_run(call.dtype(), static_cast<const std::byte*>(call.in[0].data) + first * size,
             inner * size, length, line.data());
    if (takes_last) std::ranges::reverse(line);
    const int64_t best = std::ranges::max_element(line, is_worse) - line.begin();
    static_cast<int64_t*>(call.out[0].data)[i] = takes_last ? length - 1 - best : best;
  }
}

void evaluate_arg(const Call& call) {
  detail::is_integer(call.dtype()) ? find_extremes<Wide>(call) : find_extremes<double>(call);
}

}  // namespace

std::span<const Operator> index_operators() {
  static constexpr std::array kOperators{
      Operator{"GatherND", 2, 2,
               [](const Call& call) { return like_input(call, Tuples(call).picked_shape(call)); },
               evaluate_gather_nd},
      Operator{"ScatterND", 3, 3, infer_scatter_nd, evaluate_scatter_nd},
      Operator{"ArgMax", 1, 1, infer_arg, evaluate_arg},
      Operator{"ArgMin", 1, 1, infer_arg, evaluate_arg}};
  return kOperators;
}

}  // namespace bandloom::graph
