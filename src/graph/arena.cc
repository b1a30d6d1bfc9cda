// Gives each tensor between stages its place.
#include "graph/arena.h"

#include <algorithm>
#include <map>

#include "core/arithmetic.h"
#include "graph/program.h"

namespace bandloom::graph {

Layout Slot::held_layout() const {
  if (held.empty()) return layout;
  Dims shape(held.size());
  std::ranges::transform(held, shape.begin(), &Range::size);
  return Layout::like(layout, layout.dtype, shape);
}

std::vector<Slot> make_slots(const Graph& graph, const Stages& stages) {
  std::vector<Slot> slots;
  std::vector<bool> has_slot(graph.values.size());
  const auto add = [&](int value, Slot::Home home, int64_t place) {
    if (has_slot[value]) return;
    has_slot[value] = true;
    slots.push_back({value, home, place, graph.layout(value), graph.values[value].constant});
  };
  for (int64_t i = 0; i < std::ssize(graph.inputs); ++i) add(graph.inputs[i], Slot::Home::input, i);
  for (int64_t i = 0; i < std::ssize(graph.outputs); ++i)
    add(graph.outputs[i], Slot::Home::output, i);
  for (const auto& stage : stages) {
    for (const int value : stage->touched())
      add(value, graph.constant(value) != nullptr ? Slot::Home::constant : Slot::Home::arena, 0);
  }
  return slots;
}

void lay_out_workspace(Program& program) {
  std::map<int, Slot*> unplaced;
  for (Slot& slot : program.slots) {
    if (slot.home == Slot::Home::arena) unplaced[slot.value] = &slot;
  }
  std::map<int, const Stage*> last_users;
  for (const auto& stage : program.stages) {
    for (const int value : stage->touched()) last_users[value] = stage.get();
  }

  Arena arena;
  std::map<int, Slot*> alive;
  int64_t stage_bytes = 0;
  for (const auto& stage : program.stages) {
    stage_bytes = std::max(stage_bytes, stage->workspace_size());
    for (const int value : stage->touched()) {
      if (!unplaced.contains(value)) continue;
      Slot& slot = *alive.insert(unplaced.extract(value)).position->second;
      const Layout held = slot.held_layout();
      const bool shares =
          stage->keeps_bytes && value == stage->writes[0] && alive.contains(stage->reads[0]);
      slot.place =
          shares ? arena.share(alive[stage->reads[0]]->place) : arena.take(held.byte_count());
      slot.arena_strides = held.byte_strides;
    }
    for (const int value : stage->touched()) {
      if (last_users[value] == stage.get() && alive.contains(value))
        arena.give_back(alive.extract(value).mapped()->place);
    }
  }
  // A program that only runs in slabs may be larger than the machine, so no `Carver` does this.
  program.arena_bytes = arena.size();
  program.tensors_offset = arena.size() + detail::round_up(stage_bytes, detail::kCacheLine);
  program.workspace_bytes =
      program.tensors_offset + static_cast<int64_t>(program.value_count * sizeof(Placed));
}

}  // namespace bandloom::graph
