// Operators that read or change a shape, and leave the order of the elements.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "graph/ops/broadcast.h"
#include "graph/ops/operator.h"

namespace bandloom::graph {
namespace {

Binding copy_bytes(const Call& call) {
  return {0, [bytes = call.out[0].layout.byte_count()](const Operands& operands) {
            if (operands.out[0] != operands.in[0])
              std::memcpy(operands.out[0], operands.in[0], bytes);
          }};
}

Dims wanted_sizes(const Call& call) {
  const auto end_at = [&](const char* name, int64_t otherwise) {
    const int64_t axis = call.node.integer(name, otherwise);
    return std::clamp<int64_t>(axis < 0 ? axis + call.rank() : axis, 0, call.rank());
  };
  const int64_t begin = end_at("start", 0);
  const int64_t end = std::max(begin, end_at("end", call.rank()));
  return {call.shape().begin() + begin, call.shape().begin() + end};
}

Layouts infer_reshape(const Call& call) {
  const Dims target = call.integers(1);
  Dims shape = target;
  for (size_t axis = 0; axis < shape.size() && call.node.integer("allowzero", 0) == 0; ++axis) {
    if (shape[axis] == 0 && axis < call.shape().size()) shape[axis] = call.shape()[axis];
  }
  const int64_t count = call.in[0].layout.element_count();
  const auto free = std::ranges::find(shape, -1);
  if (free != shape.end()) {
    *free = 1;
    *free = count / std::max<int64_t>(checked_layout(call.dtype(), shape).element_count(), 1);
  }
  if (checked_layout(call.dtype(), shape).element_count() != count) {
    fail("shape ", call.shape(), " cannot become ", target);
  }
  return like_input(call, shape);
}

Layouts infer_flatten(const Call& call) {
  const int64_t given = call.node.integer("axis", 1);
  const int axis = given == call.rank() ? call.rank() : checked_axis(given, call.rank());
  return like_input(call,
                    {product(call.shape(), 0, axis), product(call.shape(), axis, call.rank())});
}

Layouts infer_squeeze(const Call& call) {
  const Dims axes = checked_axes(call.integers(1), call.rank());
  Dims shape;
  for (int axis = 0; axis < call.rank(); ++axis) {
    const int64_t size = call.shape()[axis];
    const bool is_named = std::ranges::count(axes, axis) > 0;
    if (is_named && size != 1) fail("axis ", axis, " of shape ", call.shape(), " is not 1");
    if (axes.empty() ? size != 1 : !is_named) shape.push_back(size);
  }
  return like_input(call, shape);
}

Layouts infer_unsqueeze(const Call& call) {
  Dims axes = call.integers(1);
  if (axes.size() > kMaxRank) fail("it adds ", axes.size(), " axes; the limit is ", kMaxRank);
  axes = checked_axes(axes, call.rank() + static_cast<int>(axes.size()));
  std::ranges::sort(axes);
  Dims shape = call.shape();
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return like_input(call, shape);
}

Layouts infer_range(const Call& call) {
  for (const ConstView& view : call.in) {
    if (view.layout.element_count() != 1) fail("its inputs must be scalars");
  }
  const double count = std::ceil((call.reals(1)[0] - call.reals(0)[0]) / call.reals(2)[0]);
  if (!(count <= kMaxElements)) fail("it would have ", count, " elements; the limit is 2^40");
  return like_input(call, {static_cast<int64_t>(std::max(count, 0.0))});
}

void evaluate_range(const Call& call) {
  double index = 0;
  map_elements<double>({call.in[0], call.in[2], scalar_view(kZero)}, call.out[0],
                       [&](double start, double step, double) { return start + step * index++; });
}

void evaluate_cast_like(const Call& call) {
  const Node cast{"Cast", {0}};
  find_operator(cast)->evaluate({cast, {call.in[0]}, call.out});
}

}  // namespace

std::span<const Operator> shape_operators() {
  static constexpr std::array kOperators{
      bound_operator(
          "Identity", 1, 1, [](const Call& call) { return Layouts{call.in[0].layout}; },
          copy_bytes),
      bound_operator("Reshape", 2, 2, infer_reshape, copy_bytes, 0b10),
      bound_operator("Flatten", 1, 1, infer_flatten, copy_bytes),
      bound_operator("Squeeze", 1, 2, infer_squeeze, copy_bytes, 0b10),
      bound_operator("Unsqueeze", 2, 2, infer_unsqueeze, copy_bytes, 0b10),
      Operator{"Range", 3, 3, infer_range, evaluate_range, 0b111},
      Operator{"CastLike", 2, 2,
               [](const Call& call) { return Layouts{{call.dtype(1), call.shape(), {}}}; },
               evaluate_cast_like, 0, 0b10},
      Operator{"Shape", 1, 1,
               [](const Call& call) {
                 return Layouts{{DType::i64, {std::ssize(wanted_sizes(call))}, {}}};
               },
               [](const Call& call) {
                 copy_view(make_constant(wanted_sizes(call))->view(), call.out[0]);
               },
               0, 0b1},
      Operator{"Size", 1, 1, [](const Call&) { return Layouts{{DType::i64, {}, {}}}; },
               [](const Call& call) {
                 const Wide count = call.in[0].layout.element_count();
                 store_run(DType::i64, &count, 1, call.out[0].data);
               },
               0, 0b1},
  };
  return kOperators;
}

}  // namespace bandloom::graph
