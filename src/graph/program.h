// What a plan of a model holds.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "graph/sizes/freedom.h"
#include "graph/stage.h"

namespace bandloom::graph {

/// Where a value that a stage reads or writes lies.
struct Slot {
  enum class Home : uint8_t { input, output, constant, arena };

  int value = kAbsent;
  Home home = Home::arena;
  int64_t place = 0;  ///< the number of an input or output, or an offset in the arena
  Layout layout;
  ConstantPtr constant = {};
  /// The part that is in memory, in a program for a slab; else empty.
  Region held = {};
  Dims arena_strides = {};

  Layout held_layout() const;
};

struct Program {
  std::vector<Layout> inputs;
  std::vector<Layout> outputs;
  /// If not 1, the stages are for a batch of one, and run once for each of this many images.
  int64_t repeats = 1;
  Isa isa = Isa::scalar;
  int max_workers = 1;
  Stages stages;
  std::vector<Slot> slots;
  size_t value_count = 0;
  // The workspace has the arena, then the memory of a stage, then the `Tensors`.
  int64_t arena_bytes = 0;
  int64_t tensors_offset = 0;
  int64_t workspace_bytes = 0;
  /// Of the model, with the shapes that its own inputs have in this program. May be null.
  std::shared_ptr<const SizeRules> size_rules;
  std::vector<Dims> model_shapes;

  size_t workspace_size() const;
  /// `seconds` is empty, or has the time of each stage.
  std::string explain(std::span<const double> seconds = {}) const;
  /// Adds to `seconds`, unless it is empty.
  void run(std::span<const ConstView> in, std::span<const View> out, std::span<std::byte> workspace,
           Executor& executor, std::span<double> seconds = {}) const;
};

/// The graph's inputs have their layouts, and are constants if they decide a shape.
Program compile(Graph graph, const Target& target);

/// For the values that the stages touch.
std::vector<Slot> make_slots(const Graph& graph, const Stages& stages);
/// Places the slots and sizes the workspace. Tensors whose lives do not overlap share memory.
void lay_out_workspace(Program& program);

}  // namespace bandloom::graph
