// Reductions over any axes.
#include "graph/ops/reduce.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "graph/ops/broadcast.h"

namespace bandloom::graph {
namespace {

constexpr std::array<std::pair<std::string_view, Reduction>, 7> kReductions{
    {{"ReduceSum", Reduction::sum},
     {"ReduceMean", Reduction::mean},
     {"ReduceProd", Reduction::product},
     {"ReduceMin", Reduction::min},
     {"ReduceMax", Reduction::max},
     {"GlobalAveragePool", Reduction::mean},
     {"GlobalMaxPool", Reduction::max}}};

template <class Combine>
void accumulate(const ConstView& in, const Constant& totals, double start, const Combine& combine) {
  std::fill_n(totals.as<double>(), totals.count(), start);
  for_each_run<2>({in.layout, broadcast_to(totals.layout, in.layout.shape)},
                  [&](const auto& offsets, const auto& strides, int64_t count) {
                    std::array<double, kMaxRun> run;
                    load_run(in.layout.dtype, static_cast<const std::byte*>(in.data) + offsets[0],
                             strides[0], count, run.data());
                    auto* const total = reinterpret_cast<double*>(totals.data.data() + offsets[1]);
                    if (strides[1] != 0) {
                      for (int64_t i = 0; i < count; ++i) total[i] = combine(total[i], run[i]);
                      return;
                    }
                    // By halves, so that no step waits for the one before.
                    for (; count > 1; count -= count / 2) {
                      for (int64_t i = 0; i < count / 2; ++i) {
                        run[i] = combine(run[i], run[count - count / 2 + i]);
                      }
                    }
                    *total = combine(*total, run[0]);
                  });
}

Layouts infer_reduce(const Call& call) {
  const Dims axes = reduced_axes(call);
  Dims shape;
  for (int axis = 0; axis < call.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) {
      shape.push_back(call.shape()[axis]);
    } else if (call.node.integer("keepdims", 1) != 0) {
      shape.push_back(1);
    }
  }
  return {{call.dtype(), shape, {}}};
}

void evaluate_reduce(const Call& call) {
  const Constant totals = reduce(call.in[0], reduced_axes(call), *reduction_of(call.node));
  auto* const values = totals.as<double>();
  // The largest of no truth values is false.
  if (call.dtype() == DType::boolean) {
    for (int64_t i = 0; i < totals.count(); ++i) values[i] = std::max(values[i], 0.0);
  }
  store_run(call.dtype(), values, totals.count(), call.out[0].data);
}

}  // namespace

std::optional<Reduction> reduction_of(const Node& node) {
  for (const auto& [name, reduction] : kReductions) {
    if (node.is(name)) return reduction;
  }
  return std::nullopt;
}

Dims reduced_axes(const Call& call) {
  Dims axes = all_axes(call.rank());
  if (call.node.op.starts_with("Global")) {
    if (call.rank() < 2) fail("its input has shape ", call.shape(), "; it must be (N, C, ...)");
    return {axes.begin() + 2, axes.end()};
  }
  if (call.gives(1)) return checked_axes(call.integers(1), call.rank());
  return call.node.integer("noop_with_empty_axes", 0) != 0 ? Dims{} : axes;
}

Constant reduce(const ConstView& in, const Dims& axes, Reduction reduction) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  Dims shape = in.layout.shape;
  double terms = 1;
  for (const int64_t axis : axes) terms *= static_cast<double>(std::exchange(shape[axis], 1));
  Constant totals(Layout::contiguous(DType::f64, shape));
  if (reduction == Reduction::product) {
    accumulate(in, totals, 1, std::multiplies());
  } else if (reduction == Reduction::min) {
    accumulate(in, totals, kInfinity, Lesser());
  } else if (reduction == Reduction::max) {
    accumulate(in, totals, -kInfinity, Greater());
  } else {
    accumulate(in, totals, 0, std::plus());
  }
  if (reduction == Reduction::mean) {
    for (double& total : std::span(totals.as<double>(), totals.count())) total /= terms;
  }
  return totals;
}

std::span<const Operator> reduce_operators() {
  static constexpr auto kOperators = [] {
    std::array<Operator, kReductions.size()> all;
    std::ranges::transform(kReductions, all.begin(), [](const auto& entry) {
      return Operator{
          entry.first,     1,   entry.first.starts_with("Global") ? 1U : 2U, infer_reduce,
          evaluate_reduce, 0b10};
    });
    return all;
  }();
  return kOperators;
}

}  // namespace bandloom::graph
