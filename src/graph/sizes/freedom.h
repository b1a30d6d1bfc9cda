// Which other sizes a model takes than those that its file declares, and on what grounds.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

#include "bandloom/tensor.h"

namespace bandloom::graph {

/// An axis of an input that is declared with one size, and runs at others.
struct FreedAxis {
  int axis = 0;
  int64_t declared = 0;
  /// It may differ from the declared size by any multiple of this.
  int64_t multiple = 1;
  /// The node that needs that.
  std::string needed_by = {};
};

/// One reading of a node's constants, where the file allows others.
struct Guess {
  std::string text;
  /// One for each freed axis. All readings agree at sizes that differ from the declared ones by
  /// multiples of these. Empty if they agree nowhere.
  Dims periods = {};
};

/// Of the sides, or of the batch.
struct Freedom {
  int input = 0;
  /// Empty if nothing was freed.
  std::vector<FreedAxis> axes = {};
  std::vector<Guess> guesses = {};
  /// Why the declared size is kept: a node, or the file's metadata.
  std::string fixed_by = {};
};

/// Safe to share between threads.
class SizeRules {
 public:
  Freedom sides;
  Freedom batch;
  /// The graph is for a batch of one, and runs once for each image.
  bool takes_one_image = false;

  /// Throws Error if the shapes of the inputs break a multiple.
  void check(const std::vector<Dims>& shapes) const;
  /// The least height (0) or width (1) from `least` up that keeps the multiple.
  int64_t fitting(size_t side, int64_t least) const;
  /// Warns of the guesses that these shapes rest on: once for the sides, and once for the batch.
  void warn(const std::vector<Dims>& shapes) const;
  /// Whole lines.
  std::string explain() const;

 private:
  mutable std::atomic<bool> has_warned_of_sides_{false};
  mutable std::atomic<bool> has_warned_of_batch_{false};
};

}  // namespace bandloom::graph
