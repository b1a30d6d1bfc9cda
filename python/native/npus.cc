#include "npus.h"

#include <atomic>

#include "arguments.h"
#include "core/memory_limit.h"
#include "cpu/shuffle/views.h"
#include "module.h"
#include "unlocked.h"

namespace bandloom::python {
namespace {

std::atomic<const ascend::Npu*> npu_in_use{nullptr};

// `library` is the simulator's path, or None for the library of real NPUs. The result is never
// freed, since another thread may still be in a call.
nb::capsule npu_of_library(nb::handle library) {
  return nb::capsule(new ascend::Npu(library.is_none()
                                         ? ascend::Npu::standard_library()
                                         : as_path(nb::cast<nb::bytes>(library)).string()));
}

void set_chosen_npu(nb::handle capsule) {
  npu_in_use = capsule.is_none()
                   ? nullptr
                   : static_cast<const ascend::Npu*>(nb::cast<nb::capsule>(capsule).data());
}

}  // namespace

const ascend::Npu* chosen_npu() {
  return npu_in_use;
}

std::string run_on_npu(const std::vector<detail::InlineConstView>& inputs,
                       const detail::InlineView& output, Packing packing, const NpuPlanner& plan) {
  const ascend::Npu& npu = *chosen_npu();
  const Unlocked unlocked;
  const auto packed = [&](const InlineLayout& layout) {
    if (packing == Packing::same_order)
      return InlineLayout::like(layout, layout.dtype, layout.shape);
    return packing == Packing::pictures && ascend::has_channels_last(inputs[0].layout)
               ? InlineLayout::channels_last(layout.dtype, layout.shape)
               : InlineLayout::contiguous(layout.dtype, layout.shape);
  };
  std::vector<InlineLayout> layouts;
  layouts.reserve(inputs.size());
  for (const detail::InlineConstView& input : inputs) layouts.push_back(packed(input.layout));
  const InlineLayout made = packed(output.layout);
  const ascend::Program program = plan(layouts, made);
  if (output.data == nullptr || made.element_count() == 0) return program.explain();

  std::vector<std::byte> bytes;
  std::vector<ascend::Npu::Memory> copies;
  std::vector<ConstView> views;
  for (size_t i = 0; i < inputs.size(); ++i) {
    detail::check_disjoint(inputs[i], output);
    check_fits_in_memory(static_cast<double>(layouts[i].byte_count()), "a copy of the input");
    bytes.resize(layouts[i].byte_count());
    detail::copy_view(inputs[i], {bytes.data(), layouts[i]});
    views.push_back(
        {copies.emplace_back(npu.upload(bytes.data(), bytes.size())).get(), layouts[i]});
  }
  bytes.resize(made.byte_count());
  const ascend::Npu::Memory result = npu.allocate(bytes.size());
  const ascend::Npu::Memory workspace = npu.allocate(program.workspace_size());
  program.run(views, {result.get(), made}, {workspace.get(), program.workspace_size()}, nullptr);
  ascend::check_status(npu.driver().wait(nullptr), "finish its work");
  ascend::check_status(npu.driver().download(bytes.data(), result.get(), bytes.size()),
                       "return a result");
  detail::copy_view({bytes.data(), made}, output);
  return program.explain();
}

void define_npus(nb::module_& module) {
  define(module, "npu_of_library", npu_of_library);
  define(module, "set_chosen_npu", set_chosen_npu);
}

}  // namespace bandloom::python
