#include "graph/floats/whole.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "cpu/parallel.h"
#include "graph/floats/line_kernels.h"
#include "graph/floats/steps.h"
#include "graph/ops/broadcast.h"
#include "graph/ops/reduce.h"

namespace bandloom::graph {
namespace {

constexpr int64_t kBlock = 1024;
constexpr double kCyclesPerElement = 1;

// Calls `body(operands, range)` for shares of `items`.
template <class Body>
Binding shared_out(int64_t items, int64_t elements, int max_workers, const Body& body) {
  const double cycles = kCyclesPerElement * static_cast<double>(elements);
  const int workers = detail::workers_for(cycles, max_workers);
  const int64_t tasks = std::min(detail::tasks_for(cycles, workers), items);
  return {0, [=](const Operands& operands) {
            detail::parallel_for(operands.executor, tasks, workers, [&](int64_t task, int) {
              body(operands, detail::even_share(items, tasks, task));
            });
          }};
}

// An input as the output's elements see it.
class Spread {
 public:
  Spread(const Layout& input, const Dims& shape) {
    layout_ = broadcast_to(Layout::contiguous(DType::f32, input.shape), shape);
    merge_axes({&layout_, 1});
  }

  /// Some whole vectors of elements, in place or in `spare`.
  const float* elements(const void* data, int64_t first, int64_t count, float* spare) const {
    const int64_t length = layout_.shape.back();
    const bool repeats = layout_.byte_strides.back() == 0;
    for (int64_t done = 0; done < count;) {
      int64_t row = (first + done) / length;
      const int64_t column = first + done - row * length;
      const int64_t run = std::min(length - column, count - done);
      int64_t offset = repeats ? 0 : 4 * column;
      for (int axis = layout_.rank() - 2; axis >= 0; row /= layout_.shape[axis--]) {
        offset += row % layout_.shape[axis] * layout_.byte_strides[axis];
      }
      const float* const from = static_cast<const float*>(data) + offset / 4;
      if (!repeats && run == kBlock) return from;
      repeats ? std::fill_n(spare + done, run, *from) : std::copy_n(from, run, spare + done);
      done += run;
    }
    return spare;
  }

 private:
  Layout layout_;
};

Binding bind_pointwise(const Graph& graph, const Node& node, const Target& target) {
  const Layout& out = graph.layout(node.outputs[0]);
  std::vector<std::optional<Spread>> inputs(node.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.has_input(i)) inputs[i].emplace(graph.layout(node.inputs[i]), out.shape);
  }
  const int64_t total = out.element_count();
  const auto body = [=, steps = steps_of(graph, node, target.isa)](const Operands& operands,
                                                                   Range blocks) {
    // For two operands, and for a result that is not whole vectors.
    alignas(64) std::array<std::array<float, kBlock>, 3> spares{};
    for (int64_t first = blocks.begin * kBlock; first < blocks.end * kBlock; first += kBlock) {
      const int64_t count = std::min(kBlock, total - first);
      float* const to = static_cast<float*>(operands.out[0]) + first;
      float* const result = count == kBlock ? to : spares[2].data();
      for (const PointwiseStep& step : steps) {
        std::array<const float*, 2> from{result, result};
        for (const size_t i : {0, 1}) {
          const auto [kind, input, number] = step.operands[i];
          float* const spare = spares[i].data();
          if (kind == StepOperand::Kind::number)
            from[i] = std::fill_n(spare, kBlock, number) - kBlock;
          if (kind == StepOperand::Kind::input) {
            from[i] = inputs[input]->elements(operands.in[input], first, count, spare);
          }
        }
        step.kernel(from[0], from[1], result, count);
      }
      if (result != to) std::copy_n(result, count, to);
    }
  };
  return shared_out(detail::ceil_div(total, kBlock), total, target.max_workers, body);
}

// `kernel(lines)` gives `results` elements for each line of `count`.
template <class Kernel>
Binding bind_lines(const Layout& input, int64_t count, int64_t results, int max_workers,
                   const Kernel& kernel) {
  const auto body = [=](const Operands& operands, Range lines) {
    kernel(Lines{static_cast<const float*>(operands.in[0]) + lines.begin * count, count,
                 static_cast<float*>(operands.out[0]) + lines.begin * results, results,
                 lines.size(), count});
  };
  return shared_out(input.element_count() / count, input.element_count(), max_workers, body);
}

}  // namespace

std::optional<Binding> bind_floats(const Graph& graph, const Node& node, const Target& target) {
  if (!node.has_input(0) || graph.layout(node.outputs[0]).element_count() == 0) return std::nullopt;
  if (is_float_pointwise(graph, node)) return bind_pointwise(graph, node, target);
  const Layout& in = graph.layout(node.inputs[0]);
  if (in.dtype != DType::f32 || in.rank() == 0 || in.element_count() == 0) return std::nullopt;
  const LineKernels kernels = line_kernels(target.isa);
  const int64_t length = in.shape.back();
  if (node.is("Standardize")) {
    return bind_lines(in, length, length, target.max_workers,
                      [kernels, epsilon = node.get("epsilon", 0.0F)](const Lines& lines) {
                        kernels.standardize(lines, epsilon);
                      });
  }
  if (node.is("Softmax") && checked_axis(node.integer("axis", -1), in.rank()) == in.rank() - 1) {
    return bind_lines(in, length, length, target.max_workers, kernels.softmax);
  }
  const std::optional<Reduction> reduction = reduction_of(node);
  if (reduction != Reduction::sum && reduction != Reduction::mean) return std::nullopt;
  const Dims axes = reduced_axes(call_of(graph, node));
  const int first = in.rank() - static_cast<int>(axes.size());
  if (axes.empty() || std::ranges::min(axes) != first) return std::nullopt;
  const int64_t terms = product(in.shape, first, in.rank());
  const auto divisor = static_cast<double>(reduction == Reduction::mean ? terms : 1);
  return bind_lines(in, terms, 1, target.max_workers,
                    [=](const Lines& lines) { kernels.sum(lines, divisor); });
}

}  // namespace bandloom::graph
