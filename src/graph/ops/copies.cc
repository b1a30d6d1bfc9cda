// Operators that move elements of any type. Most are one strided copy.
#include "graph/ops/copies.h"

#include <algorithm>
#include <cstring>

#include "core/arithmetic.h"
#include "cpu/shuffle/shuffle.h"
#include "graph/ops/broadcast.h"
#include "ops/conv/geometry.h"

namespace bandloom::graph {
namespace {

void copy_into(const Call& call, const ConstView& from, const View& to) {
  copy_view(from, to, *call.executor, call.max_workers);
}

// A part of an input or an output, from `offset` bytes on.
struct Piece {
  size_t tensor;
  Layout layout;
  int64_t offset = 0;
};

// From the first of each pair to the second.
Binding bind_copies(const Call& call, const std::vector<std::pair<Piece, Piece>>& pairs) {
  std::vector<detail::CopyPlan> plans;
  plans.reserve(pairs.size());
  for (const auto& [from, to] : pairs) plans.emplace_back(from.layout, to.layout, call.max_workers);
  return {0, [pairs, plans](const Operands& operands) {
            for (size_t i = 0; i < plans.size(); ++i) {
              const auto& [from, to] = pairs[i];
              if (to.layout.element_count() == 0) continue;
              plans[i].run(static_cast<const std::byte*>(operands.in[from.tensor]) + from.offset,
                           static_cast<std::byte*>(operands.out[to.tensor]) + to.offset,
                           operands.executor);
            }
          }};
}

// The first output is the first input, seen in this layout.
Binding bind_copy(const Call& call, const Layout& seen, int64_t offset = 0) {
  return bind_copies(call, {{{0, seen, offset}, {0, Layout::contiguous(seen.dtype, seen.shape)}}});
}

// Where `parts` lie in the tensor that they make up along `axis`.
template <class AnyView>
std::vector<Piece> pieces_of(const Layout& whole, const std::vector<AnyView>& parts, int axis) {
  std::vector<Piece> pieces;
  for (int64_t first = 0; const AnyView& part : parts) {
    pieces.push_back({0,
                      {whole.dtype, part.layout.shape, whole.byte_strides},
                      first * whole.byte_strides[axis]});
    first += part.layout.shape[axis];
  }
  return pieces;
}

Layouts infer_concat(const Call& call) {
  const int axis = checked_axis(call.node.integer("axis", 0), call.rank());
  Dims shape = call.shape();
  int64_t total = 0;
  for (size_t i = 0; i < call.in.size(); ++i) {
    const bool is_alike = call.rank(i) == call.rank() && call.dtype(i) == call.dtype();
    if (is_alike) shape[axis] = call.shape(i)[axis];
    if (!is_alike || shape != call.shape(i)) {
      fail(call.dtype(), ' ', call.shape(), " and ", call.dtype(i), ' ', call.shape(i),
           " cannot be joined along axis ", axis);
    }
    total += shape[axis];
  }
  shape[axis] = total;
  return like_input(call, shape);
}

Binding bind_concat(const Call& call) {
  const int axis = checked_axis(call.node.integer("axis", 0), call.rank());
  std::vector<std::pair<Piece, Piece>> pairs;
  for (const Piece& piece : pieces_of(call.out[0].layout, call.in, axis)) {
    pairs.emplace_back(Piece{pairs.size(), call.in[pairs.size()].layout}, piece);
  }
  return bind_copies(call, pairs);
}

Layouts infer_split(const Call& call) {
  const int axis = checked_axis(call.node.integer("axis", 0), call.rank());
  const int64_t parts = std::ssize(call.node.outputs);
  const int64_t size = call.shape()[axis];
  const Dims given = call.integers(1);
  if (!given.empty() && std::ssize(given) != parts) fail(given, " is not ", parts, " sizes");
  Layouts layouts(parts, call.in[0].layout);
  int64_t left = size;
  for (int64_t i = 0; i < parts; ++i) {
    const int64_t part = given.empty() ? std::min(left, detail::ceil_div(size, parts)) : given[i];
    if (part < 0 || part > left || (i == parts - 1 && part != left)) {
      fail("sizes ", given, " do not add up to ", size);
    }
    layouts[i].shape[axis] = part;
    left -= part;
  }
  return layouts;
}

Binding bind_split(const Call& call) {
  const int axis = checked_axis(call.node.integer("axis", 0), call.rank());
  std::vector<std::pair<Piece, Piece>> pairs;
  for (const Piece& piece : pieces_of(call.in[0].layout, call.out, axis)) {
    pairs.emplace_back(piece, Piece{pairs.size(), call.out[pairs.size()].layout});
  }
  return bind_copies(call, pairs);
}

Binding bind_slice(const Call& call) {
  const Slicing slicing = slicing_of(call);
  Layout layout = call.in[0].layout;
  int64_t offset = 0;
  for (int axis = 0; axis < call.rank(); ++axis) {
    offset += slicing.start[axis] * layout.byte_strides[axis];
    layout.byte_strides[axis] *= slicing.step[axis];
  }
  layout.shape = slicing.size;
  return bind_copy(call, layout, offset);
}

Layouts infer_gather(const Call& call) {
  const int axis = checked_axis(call.node.integer("axis", 0), call.rank());
  Dims shape = call.shape();
  shape.insert(shape.erase(shape.begin() + axis), call.shape(1).begin(), call.shape(1).end());
  return like_input(call, shape);
}

// `out` is the input with `indices` along `axis`. Where one is negative, `out` is left as it is.
void take(const ConstView& in, int axis, const Dims& indices, void* out) {
  const Dims& shape = in.layout.shape;
  const int64_t bytes = product(shape, axis + 1, in.layout.rank()) * size_of(in.layout.dtype);
  const int64_t blocks = product(shape, 0, axis);
  auto* to = static_cast<std::byte*>(out);
  for (int64_t block = 0; block < blocks; ++block) {
    const auto* from = static_cast<const std::byte*>(in.data) + block * shape[axis] * bytes;
    for (const int64_t index : indices) {
      if (index >= 0) std::memcpy(to, from + index * bytes, bytes);
      to += bytes;
    }
  }
}

void evaluate_gather(const Call& call) {
  const int axis = checked_axis(call.node.integer("axis", 0), call.rank());
  const int64_t size = call.shape()[axis];
  Dims indices = call.integers(1);
  for (int64_t& index : indices) {
    if (index < -size || index >= size) fail("index ", index, " is out of range for size ", size);
    if (index < 0) index += size;
  }
  take(call.in[0], axis, indices, call.out[0].data);
}

Layouts infer_pad(const Call& call) {
  const Padding padding = padding_of(call);
  if (call.gives(2) && (call.dtype(2) != call.dtype() || call.in[2].layout.element_count() > 1)) {
    fail("its constant must be one ", call.dtype());
  }
  Dims shape = call.shape();
  for (int axis = 0; axis < call.rank(); ++axis) {
    shape[axis] += padding.before[axis] + padding.after[axis];
  }
  return like_input(call, shape);
}

// One axis at a time. A negative pad crops before the rest is mirrored.
void evaluate_pad(const Call& call) {
  const Padding padding = padding_of(call);
  ConstView current = call.in[0];
  ConstantPtr kept;
  for (int axis = 0; axis < call.rank(); ++axis) {
    const int64_t before = padding.before[axis];
    const int64_t after = padding.after[axis];
    if (before == 0 && after == 0) continue;
    Dims shape = current.layout.shape;
    const int64_t cropped = std::max<int64_t>(-before, 0);
    const detail::SlidingWindow window{.taps = {},
                                       .size = shape[axis] - cropped - std::max<int64_t>(-after, 0),
                                       .padded = {-kMaxElements, 2 * kMaxElements},
                                       .mode = padding.mode};
    shape[axis] += before + after;
    auto next = std::make_shared<const Constant>(checked_layout(call.dtype(), shape));
    const ConstView fill = call.gives(2) ? call.in[2] : ConstView{&kZero, {call.dtype(), {}, {}}};
    copy_into(call, {fill.data, {call.dtype(), shape, Dims(shape.size())}}, next->view());
    Dims indices(shape[axis]);
    for (int64_t i = 0; i < shape[axis]; ++i) {
      const int64_t source = window.source(i - before - cropped);
      indices[i] = source < 0 ? source : source + cropped;
    }
    take(current, axis, indices, next->data.data());
    kept = std::move(next);
    current = kept->view();
  }
  copy_into(call, current, call.out[0]);
}

Layouts infer_tile(const Call& call) {
  const Dims repeats = call.integers(1);
  Dims shape = call.shape();
  if (repeats.size() != shape.size()) fail("repeats ", repeats, " do not suit shape ", shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = checked_layout(call.dtype(), {repeats[axis], shape[axis]}).element_count();
  }
  return like_input(call, shape);
}

Binding bind_tile(const Call& call) {
  const Dims repeats = call.integers(1);
  Layout from{call.dtype(), {}, {}};
  for (int axis = 0; axis < call.rank(); ++axis) {
    from.shape.insert(from.shape.end(), {repeats[axis], call.shape()[axis]});
    from.byte_strides.insert(from.byte_strides.end(), {0, call.in[0].layout.byte_strides[axis]});
  }
  return bind_copy(call, from);
}

template <bool kToSpace>
Layouts infer_shuffle(const Call& call) {
  if (call.rank() != 4) fail("its input has shape ", call.shape(), "; it must be (N, C, H, W)");
  const auto shape_of = kToSpace ? pixel_shuffle_shape : pixel_unshuffle_shape;
  return like_input(call, shape_of(call.shape(), shuffle_of(call.node)));
}

template <bool kToSpace>
Binding bind_shuffle(const Call& call) {
  const detail::ShuffleProgram program(
      {call.in[0].layout, call.out[0].layout, shuffle_of(call.node),
       kToSpace ? detail::Shuffling::to_pixels : detail::Shuffling::to_channels},
      detail::Machine(call.max_workers));
  return {0, [program](const Operands& operands) {
            program.run({operands.in[0], program.problem.input},
                        {operands.out[0], program.problem.output}, operands.executor);
          }};
}

}  // namespace

Slicing slicing_of(const Call& call) {
  const Dims starts = call.integers(1);
  const Dims ends = call.integers(2);
  const size_t count = starts.size();
  const Dims axes = checked_axes(
      call.gives(3) ? call.integers(3) : all_axes(static_cast<int>(count)), call.rank());
  const Dims steps = call.gives(4) ? call.integers(4) : Dims(count, 1);
  if (ends.size() != count || axes.size() != count || steps.size() != count) {
    fail("starts, ends, axes and steps must be equally long");
  }
  Slicing slicing{Dims(call.rank(), 0), Dims(call.rank(), 1), call.shape()};
  for (size_t i = 0; i < count; ++i) {
    const int64_t size = call.shape()[axes[i]];
    if (steps[i] == 0) fail("a step is 0");
    if (size == 0) continue;
    const int64_t step = std::clamp(steps[i], -size, size);
    const int64_t last = step > 0 ? size : size - 1;
    const auto place = [&](int64_t index, int64_t least) {
      return std::clamp(index < 0 ? index + size : index, least, last);
    };
    const int64_t start = place(starts[i], 0);
    const int64_t length = step > 0 ? place(ends[i], 0) - start : start - place(ends[i], -1);
    slicing.start[axes[i]] = start;
    slicing.step[axes[i]] = step;
    slicing.size[axes[i]] = detail::ceil_div(std::max<int64_t>(length, 0), std::abs(step));
  }
  return slicing;
}

Padding padding_of(const Call& call) {
  const Dims pads = call.integers(1);
  const Dims axes =
      call.gives(3) ? checked_axes(call.integers(3), call.rank()) : all_axes(call.rank());
  if (pads.size() != 2 * axes.size()) fail("pads ", pads, " do not suit ", axes.size(), " axes");
  // In the order of `PaddingMode`.
  const int mode = choice_of(call.node, "mode", {"constant", "reflect", "edge", "wrap"});
  Padding padding{Dims(call.rank()), Dims(call.rank()), static_cast<PaddingMode>(mode)};
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t before = padding.before[axes[i]] = pads[i];
    const int64_t after = padding.after[axes[i]] = pads[axes.size() + i];
    if (std::min(before, after) < -kMaxElements || std::max(before, after) > kMaxElements) {
      fail("pads ", pads, " are over the limit of 2^40");
    }
    const int64_t left =
        call.shape()[axes[i]] + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
    if (padding.mode != PaddingMode::zeros && left <= 0 && std::max(before, after) > 0) {
      fail("pads ", pads, " leave nothing of shape ", call.shape(), " to repeat");
    }
  }
  return padding;
}

Dims order_of(const Call& call) {
  Dims order = all_axes(call.rank());
  std::ranges::reverse(order);
  order = call.node.get("perm", order);
  if (std::ssize(order) != call.rank()) fail("perm ", order, " does not suit ", call.shape());
  return checked_axes(order, call.rank());
}

ShuffleOptions shuffle_of(const Node& node) {
  const std::string mode = node.text("mode", "DCR");
  if (mode != "DCR" && mode != "CRD") fail("mode is ", shown(mode), "; it must be DCR or CRD");
  return {.factor = node.integer("blocksize", 0),
          .order = mode == "CRD" ? ShuffleOrder::crd : ShuffleOrder::dcr};
}

std::span<const Operator> copy_operators() {
  static constexpr std::array kOperators{
      bound_operator("Concat", 1, kAnyCount, infer_concat, bind_concat),
      bound_operator("Split", 1, 2, infer_split, bind_split, 0b10),
      bound_operator(
          "Slice", 3, 5, [](const Call& call) { return like_input(call, slicing_of(call).size); },
          bind_slice, 0b11110),
      Operator{"Gather", 2, 2, infer_gather, evaluate_gather},
      Operator{"Pad", 2, 4, infer_pad, evaluate_pad, 0b1010},
      bound_operator("Tile", 2, 2, infer_tile, bind_tile, 0b10),
      bound_operator("DepthToSpace", 1, 1, infer_shuffle<true>, bind_shuffle<true>),
      bound_operator("SpaceToDepth", 1, 1, infer_shuffle<false>, bind_shuffle<false>),
      bound_operator(
          "Transpose", 1, 1,
          [](const Call& call) { return Layouts{permuted(call.in[0].layout, order_of(call))}; },
          [](const Call& call) {
            return bind_copy(call, permuted(call.in[0].layout, order_of(call)));
          }),
      bound_operator(
          "Expand", 2, 2,
          [](const Call& call) {
            return like_input(call, broadcast_shape(call.shape(), call.integers(1)));
          },
          [](const Call& call) {
            return bind_copy(call, broadcast_to(call.in[0].layout, call.out[0].layout.shape));
          },
          0b10),
  };
  return kOperators;
}

}  // namespace bandloom::graph
