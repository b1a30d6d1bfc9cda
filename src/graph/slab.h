// Runs a program on a slab of rows at a time, so that no tensor has to exist whole.
#pragma once

#include <map>

#include "graph/program.h"

namespace bandloom::graph {

/// The box of each value that some stages need. Stages add to it from the last to the first.
class Demand {
 public:
  explicit Demand(const std::vector<Slot>& slots);

  const Dims& shape(int value) const { return shapes_.at(value); }
  const Region& box(int value) const { return boxes_.at(value); }
  Range rows(int value, int axis) const { return box(value)[axis]; }
  /// With all of the other axes.
  void want_rows(int value, int axis, Range rows);
  void want_all(int value);

 private:
  std::map<int, Dims> shapes_;
  std::map<int, Region> boxes_;
};

struct Slab {
  /// Its input and output have just the rows below.
  Program program;
  Range input_rows;
  Range output_rows;
};

/// For a program from one (1, C, H, W) picture to another. The slab has the bits of a whole run. It
/// has more rows than were asked for if the last stage makes a whole tensor.
Slab slab_of(const Program& whole, Range output_rows);

}  // namespace bandloom::graph
