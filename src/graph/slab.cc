#include "graph/slab.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace bandloom::graph {
namespace {

constexpr int kRowAxis = 2;

int value_at(const Program& program, Slot::Home home) {
  return std::ranges::find(program.slots, home, &Slot::home)->value;
}

}  // namespace

Demand::Demand(const std::vector<Slot>& slots) {
  for (const Slot& slot : slots) {
    shapes_[slot.value] = slot.layout.shape;
    boxes_[slot.value] = Region(slot.layout.rank());
  }
}

void Demand::want_rows(int value, int axis, Range rows) {
  if (rows.size() <= 0) return;
  const Range wanted = detail::hull(boxes_[value][axis], rows);
  want_all(value);
  boxes_[value][axis] = wanted;
}

void Demand::want_all(int value) {
  std::ranges::transform(shape(value), boxes_[value].begin(),
                         [](int64_t size) { return Range{0, size}; });
}

std::shared_ptr<const Stage> Stage::narrowed(Demand& demand) const {
  for (const int value : touched()) {
    if (value != kAbsent) demand.want_all(value);
  }
  return shared_from_this();
}

Slab slab_of(const Program& whole, Range output_rows) {
  const int input = value_at(whole, Slot::Home::input);
  const int output = value_at(whole, Slot::Home::output);
  Demand demand(whole.slots);
  demand.want_rows(output, kRowAxis, output_rows);
  Program program = whole;
  for (auto stage = program.stages.rbegin(); stage != program.stages.rend(); ++stage) {
    *stage = (*stage)->narrowed(demand);
  }
  // Rows that are all padding read nothing, but a view is never empty.
  if (demand.rows(input, kRowAxis).size() == 0) demand.want_all(input);
  for (Slot& slot : program.slots) {
    slot.held = demand.box(slot.value);
    if (slot.value == input) program.inputs = {slot.held_layout()};
    if (slot.value == output) program.outputs = {slot.held_layout()};
  }
  lay_out_workspace(program);
  return {std::move(program), demand.rows(input, kRowAxis), demand.rows(output, kRowAxis)};
}

}  // namespace bandloom::graph
