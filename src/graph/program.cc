#include "graph/program.h"

#include <chrono>
#include <cmath>

#include "core/arithmetic.h"
#include "core/interruption.h"

namespace bandloom::graph {
namespace {

void check_views(const Program& program, std::span<const ConstView> in, std::span<const View> out) {
  if (in.size() != program.inputs.size() || out.size() != program.outputs.size()) {
    fail("the model has ", program.inputs.size(), " inputs and ", program.outputs.size(),
         " outputs, but ", in.size(), " and ", out.size(), " were given");
  }
  for (size_t i = 0; i < in.size(); ++i) {
    detail::check_matches(in[i].layout, program.inputs[i].dtype, program.inputs[i].shape,
                          "an input");
  }
  for (size_t i = 0; i < out.size(); ++i) {
    detail::check_matches(out[i].layout, program.outputs[i].dtype, program.outputs[i].shape, "out");
    detail::check_disjoint({nullptr, Layout::contiguous(DType::u8, {0})}, out[i]);
    for (const ConstView& input : in) detail::check_disjoint(input, out[i]);
    for (size_t j = 0; j < i; ++j) detail::check_disjoint(out[j], out[i], "another output");
  }
}

// Stages index a tensor from its origin, even where that is not in memory.
View as_whole(const Slot& slot, View part) {
  for (size_t axis = 0; axis < slot.held.size(); ++axis) {
    part.data =
        static_cast<std::byte*>(part.data) - slot.held[axis].begin * part.layout.byte_strides[axis];
    part.layout.shape[axis] = slot.layout.shape[axis];
  }
  return part;
}

}  // namespace

std::string show_bytes(int64_t bytes) {
  const bool is_large = bytes >= 1 << 20;
  const double units = static_cast<double>(bytes) / (is_large ? 1 << 20 : 1 << 10);
  return concat(std::round(10 * units) / 10, is_large ? " MiB" : " KiB");
}

size_t Program::workspace_size() const {
  return arena_bytes + stage_bytes + detail::kCacheLine;
}

std::string Program::explain(std::span<const double> seconds) const {
  std::string text;
  for (const Layout& layout : inputs)
    text += concat("input ", layout.shape, ' ', layout.dtype, '\n');
  for (const Layout& layout : outputs)
    text += concat("output ", layout.shape, ' ', layout.dtype, '\n');
  for (size_t i = 0; i < stages.size(); ++i) {
    text += concat("stage ", i + 1);
    if (!seconds.empty()) text += concat(", ", std::round(1e6 * seconds[i]) / 1e3, " ms");
    text += ": " + stages[i]->explain();
  }
  if (size_rules) text += size_rules->explain();
  if (repeats != 1) text += "the stages run once for each image\n";
  return concat(text, "on ", name_of(isa),
                "; workspace: ", show_bytes(static_cast<int64_t>(workspace_size())),
                ", of which between stages: ", show_bytes(arena_bytes), '\n');
}

void Program::run(std::span<const ConstView> in, std::span<const View> out,
                  std::span<std::byte> workspace, Executor& executor,
                  std::span<double> seconds) const {
  check_views(*this, in, out);
  std::byte* const arena = detail::checked_workspace(workspace, workspace_size());
  if (size_rules) size_rules->warn(model_shapes);
  std::vector<View> tensors(value_count);
  for (int64_t image = 0; image < repeats; ++image) {
    for (const Slot& slot : slots) {
      View& view = tensors[slot.value];
      if (slot.home == Slot::Home::constant) {
        view = slot.constant->view();
      } else if (slot.home == Slot::Home::arena) {
        view = as_whole(slot, {arena + slot.place, slot.held_layout()});
      } else {
        // No stage writes an input.
        view = slot.home == Slot::Home::output
                   ? out[slot.place]
                   : View{const_cast<void*>(in[slot.place].data), in[slot.place].layout};
        view = as_whole(slot, std::move(view));
        if (repeats == 1) continue;
        view.data = static_cast<std::byte*>(view.data) + image * view.layout.byte_strides[0];
        view.layout.shape[0] = 1;
      }
    }
    for (size_t i = 0; i < stages.size(); ++i) {
      detail::check_interruption();
      const auto start = std::chrono::steady_clock::now();
      stages[i]->run(tensors, arena + arena_bytes, executor);
      if (seconds.empty()) continue;
      seconds[i] += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
  }
}

}  // namespace bandloom::graph
