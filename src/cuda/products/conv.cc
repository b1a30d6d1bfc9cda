// Brings a convolution's weight into the form that its method takes: on the host if it is constant,
// and else with a launch of its own.
#include "cuda/products/conv.h"

#include <cmath>
#include <cstring>

#include "core/element.h"
#include "ops/conv/problem.h"

namespace bandloom::gpu {
namespace {

// Gapless, in the type of `layout`.
std::vector<std::byte> converted(const InlineConstView& weight, const InlineLayout& layout,
                                 const std::vector<float>& gain,
                                 const detail::ConvSettings& settings) {
  check_table_size(static_cast<double>(layout.byte_count()));
  std::vector<std::byte> bytes(layout.byte_count());
  const Shape& shape = layout.shape;
  for (int64_t i = 0; i < layout.element_count(); ++i) {
    const auto* from = static_cast<const std::byte*>(weight.data);
    std::array<int64_t, 4> index{};
    for (int64_t axis = 3, rest = i; axis >= 0; rest /= shape[axis--]) {
      index[axis] = rest % shape[axis];
      from += index[axis] * weight.layout.byte_strides[axis];
    }
    const int64_t output = settings.transposed
                               ? index[0] / (shape[0] / settings.groups) * shape[1] + index[1]
                               : index[0];
    const double value =
        detail::load_element(from, weight.layout.dtype) * (gain.empty() ? 1 : gain[output]);
    std::byte* const to = &bytes[i * size_of(layout.dtype)];
    detail::store_element(value, to, layout.dtype);
    if (std::isfinite(value) && std::isinf(detail::load_element(to, layout.dtype))) {
      fail("a weight of ", value, " is too large for ", layout.dtype,
           "; choose the precision bf16 or f32");
    }
  }
  return bytes;
}

std::vector<uint16_t> packed_on_host(const PackJob& job, const std::vector<std::byte>& weight) {
  check_table_size(2.0 * job.count);
  std::vector<uint16_t> packed(job.count);
  for (int i = 0; i < job.count; ++i) {
    if (int64_t offset = 0; job.find(i, offset)) std::memcpy(&packed[i], &weight[2 * offset], 2);
  }
  return packed;
}

}  // namespace

KeptConv::KeptConv(const Gpu& gpu, const ConvShapes& shapes, DType products,
                   const InlineConstView& weight, Epilogue epilogue, const std::vector<float>& gain,
                   const Share& share)
    : method_(gpu.facts(), shapes, products),
      weight_(InlineLayout::contiguous(method_.uses_tensor_cores() ? products : shapes.input.dtype,
                                       shapes.weight)),
      epilogue_(gpu, std::move(epilogue)) {
  std::string form =
      concat("GPU ", &gpu, weight_.dtype, shapes.settings.transposed, shapes.settings.groups);
  std::optional<PackJob> job;
  if (method_.uses_tensor_cores()) {
    job = method_.packing_of(weight_);
    const ColumnMeaning& meaning = job->meaning;
    form += concat(Dims{job->packed.chunks, job->packed.units.value(), job->block_height,
                        meaning.members.value(), meaning.has_channels_inside, meaning.of_channel,
                        meaning.of_member});
  }
  const auto make = [&] {
    auto tables = std::make_shared<Tables>(gpu);
    const std::vector<std::byte> values = converted(weight, weight_, gain, shapes.settings);
    tables->append(job ? std::as_bytes(std::span<const uint16_t>(packed_on_host(*job, values)))
                       : values);
    return tables;
  };
  weights_ = share ? share(form, make) : make();
}

void KeptConv::queue(Call& call, const InlineConstView& input, const InlineView& output,
                     const detail::Residual& residual, Range rows) const {
  method_.queue(call, input, {call.use(weights_) + Tables::kFirstOffset, weight_}, output,
                epilogue_.finishing(call, residual), rows);
}

void queue_conv(Call& call, const InlineConstView& input, const InlineConstView& weight,
                const InlineView& output, const detail::ConvSettings& settings,
                const Finishing& finishing) {
  if (output.layout.element_count() == 0) return;
  const ConvMethod method(call.gpu().facts(),
                          {input.layout, weight.layout.shape, output.layout, settings},
                          input.layout.dtype);
  InlineConstView taken = weight;
  if (method.uses_tensor_cores()) {
    PackJob job = method.packing_of(weight.layout);
    job.from = static_cast<const uint16_t*>(weight.data);
    taken.data = job.to = reinterpret_cast<uint16_t*>(call.scratch(job.count * sizeof(uint16_t)));
    call.launch(&job, {.blocks = static_cast<uint32_t>(ceil_div(job.count, kThreads))},
                "vector units, weight packing");
  }
  method.queue(call, input, taken, output, finishing, {0, output.layout.shape[2]});
}

void run_conv(Call& call, const InlineConstView& input, const InlineConstView& weight,
              const InlineView& output, const detail::ConvSettings& settings,
              const Finishing& finishing) {
  detail::check_weight(weight, 4, "weight");
  const detail::ConvProblem problem(input.layout, weight.layout, output.layout, settings,
                                    finishing.values);
  for (const auto& [operand, name] : {std::pair{&input, "x"}, {&weight, "weight"}}) {
    detail::check_disjoint(*operand, output, name);
    check_aligned(operand->layout, operand->data, name);
  }
  const Finishing checked = checked_finishing(call, finishing, input.layout.dtype, output);
  queue_conv(call, call.read(input), call.read(weight), call.write(output), settings, checked);
}

}  // namespace bandloom::gpu
