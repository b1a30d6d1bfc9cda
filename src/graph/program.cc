#include "graph/program.h"

#include <chrono>
#include <cmath>

#include "core/interruption.h"
#include "core/view_lists.h"
#include "core/workspace.h"

namespace bandloom::graph {
namespace {

Placed place(const Slot& slot, std::span<const ConstView> in, std::span<const View> out,
             std::byte* arena, int64_t image) {
  const auto& [dtype, shape, strides] = slot.layout;
  if (slot.home == Slot::Home::constant) {
    return {slot.constant->data.data(), dtype, shape, slot.constant->layout.byte_strides};
  }
  Placed placed{arena + slot.place, dtype, shape, slot.arena_strides};
  if (slot.home != Slot::Home::arena) {
    const bool is_output = slot.home == Slot::Home::output;
    // No stage writes an input.
    placed.data = static_cast<std::byte*>(is_output ? out[slot.place].data
                                                    : const_cast<void*>(in[slot.place].data));
    placed.byte_strides = (is_output ? out[slot.place].layout : in[slot.place].layout).byte_strides;
    if (image > 0) placed.data += image * placed.byte_strides[0];
  }
  // Stages index a tensor from its origin, even where that is not in memory.
  for (size_t axis = 0; axis < slot.held.size(); ++axis) {
    placed.data -= slot.held[axis].begin * placed.byte_strides[axis];
  }
  return placed;
}

}  // namespace

std::string show_bytes(int64_t bytes) {
  const bool is_large = bytes >= 1 << 20;
  const double units = static_cast<double>(bytes) / (is_large ? 1 << 20 : 1 << 10);
  return concat(std::round(10 * units) / 10, is_large ? " MiB" : " KiB");
}

size_t Program::workspace_size() const {
  return detail::with_room_to_align(workspace_bytes);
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
  detail::check_views(inputs, outputs, in, out);
  std::byte* const arena = detail::checked_workspace(workspace, workspace_size());
  if (size_rules) size_rules->warn(model_shapes);
  const std::span tensors(reinterpret_cast<Placed*>(arena + tensors_offset), value_count);
  for (int64_t image = 0; image < repeats; ++image) {
    for (const Slot& slot : slots) tensors[slot.value] = place(slot, in, out, arena, image);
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
