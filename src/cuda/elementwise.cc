#include "cuda/elementwise.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "cuda/axes.h"

namespace bandloom::gpu {
namespace {

int64_t element_stride(const InlineLayout& layout, int axis) {
  return layout.shape[axis] == 1 ? 0 : layout.byte_strides[axis] / size_of(layout.dtype);
}

bool has_aligned_runs(const Operand& operand) {
  const int64_t run = std::min<int64_t>(kPointwiseRun, 16 / size_of(operand.dtype));
  return operand.strides[0] == 1 && alignment_of(operand.data) >= run * size_of(operand.dtype) &&
         (operand.strides[1] | operand.strides[2] | operand.strides[3]) % run == 0;
}

}  // namespace

void queue_pointwise(Call& call, const InlineView& out, std::span<const Link> links) {
  if (out.layout.element_count() == 0) return;
  PointwiseJob job;
  job.out = {.data = out.data, .dtype = out.layout.dtype};
  std::vector<std::pair<Operand*, const InlineLayout*>> tensors{{&job.out, &out.layout}};
  for (const Link& link : links) {
    Operand& operand = job.operands[job.count];
    job.steps[job.count++] = link.step;
    operand = {
        .data = link.operand.data, .scalar = link.scalar, .dtype = link.operand.layout.dtype};
    if (operand.data != nullptr) tensors.emplace_back(&operand, &link.operand.layout);
  }

  Dims order(out.layout.rank());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int64_t axis) { return out.layout.shape[axis] == 1; });
  std::ranges::sort(order, {},
                    [&](int64_t axis) { return std::abs(out.layout.byte_strides[axis]); });
  Dims sizes;
  for (const int axis : order) {
    const size_t last = sizes.size() - 1;
    const int64_t size = out.layout.shape[axis];
    const auto continues = [&](const auto& tensor) {
      return element_stride(*tensor.second, axis) == sizes[last] * tensor.first->strides[last];
    };
    if (!sizes.empty() && sizes[last] <= kMaxCount / size &&
        std::ranges::all_of(tensors, continues)) {
      sizes[last] *= size;
      continue;
    }
    for (const auto& [operand, layout] : tensors)
      operand->strides[sizes.size()] = element_stride(*layout, axis);
    sizes.push_back(size);
  }
  sizes.resize(kPointwiseRank, 1);

  job.takes_neighbours = has_aligned_runs(job.out);
  for (const auto& [operand, layout] : tensors)
    operand->packs = job.takes_neighbours && has_aligned_runs(*operand);
  job.inner = checked_count(static_cast<double>(sizes[0]), "entries on an axis");
  sizes[0] = ceil_div(sizes[0], kPointwiseRun);
  job.threads = 1;
  for (int axis = 0; axis < kPointwiseRank; ++axis) {
    job.threads = checked_count(static_cast<double>(job.threads) * static_cast<double>(sizes[axis]),
                                "runs of elements");
    job.sizes[axis] = Divisor(sizes[axis]);
  }
  call.launch(&job, {.blocks = static_cast<uint32_t>(ceil_div(job.threads, kThreads))},
              "vector units, pointwise: ", job.count, " steps");
}

PictureStrides picture_strides(const InlineLayout& layout) {
  return {element_stride(layout, 0), element_stride(layout, 1), element_stride(layout, 2),
          element_stride(layout, 3)};
}

Window checked_window(int64_t size, const PoolAxis& axis, Range positions) {
  // A tile may go on for a few positions, and a mirror's period is twice the size.
  const int64_t reach = (positions.end + kPatchSide) * axis.stride + axis.taps * axis.dilation +
                        std::abs(axis.before);
  checked_count(static_cast<double>(std::max(reach, 2 * size)), "entries under a window");
  return {static_cast<int>(size),          static_cast<int>(axis.taps),
          static_cast<int>(-axis.before),  static_cast<int>(axis.stride),
          static_cast<int>(axis.dilation), span_of(positions)};
}

void queue_pool(Call& call, const InlineConstView& input, const InlineView& output,
                const Pool& pool, Range rows) {
  PoolJob job;
  job.in = input.data;
  job.out = output.data;
  job.from = input.layout.dtype;
  job.to = output.layout.dtype;
  job.pooling = pool.pooling;
  job.mode = pool.mode;
  job.fill = pool.fill;
  job.in_strides = picture_strides(input.layout);
  job.out_strides = picture_strides(output.layout);
  auto outputs = static_cast<double>(output.layout.shape[0]);
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t size = input.layout.shape[axis + 1];
    job.windows[axis] = checked_window(size, pool.axes[axis],
                                       axis == 1 ? rows : Range{0, output.layout.shape[axis + 1]});
    job.padded_ends[axis] = static_cast<int>(size + pool.axes[axis].after);
    job.order[axis] = axis;
    outputs *= job.windows[axis].positions.count;
  }
  if (outputs == 0) return;
  std::ranges::sort(job.order, {},
                    [&](int axis) { return std::abs(output.layout.byte_strides[axis + 1]); });
  for (int i = 0; i < 3; ++i) job.counts[i] = Divisor(job.windows[job.order[i]].positions.count);
  job.outputs = checked_count(outputs, "outputs of a pool");
  job.lanes = pool.axes[2].taps >= kWarp ? kWarp : 1;
  call.launch(
      &job, {.blocks = static_cast<uint32_t>(ceil_div(int64_t{job.outputs} * job.lanes, kThreads))},
      "vector units, windows of ", Dims{pool.axes[0].taps, pool.axes[1].taps, pool.axes[2].taps});
}

}  // namespace bandloom::gpu
