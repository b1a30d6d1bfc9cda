// The order in which a task makes rows, and when it gives them back.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "core/arithmetic.h"
#include "graph/stream/layer.h"

namespace bandloom::graph {

/// The readers of each layer: a later layer, and which of its inputs.
using Readers = std::vector<std::vector<std::pair<int, size_t>>>;

/// A row is made only when a later layer asks for it, and is given back once every reader has
/// passed it. The visitor gets `make(layer, rows)` and `drop(layer, rows)`.
template <class Visitor>
class Walk {
 public:
  /// `needed` has the rows of each layer, and `held` has room for as many ranges.
  Walk(const Chain& chain, const Readers& readers, std::span<const Range> needed, Range* held,
       Visitor& visitor)
      : chain_(chain), readers_(readers), needed_(needed), visitor_(visitor), held_(held) {
    for (const Range rows : needed) *held++ = {rows.begin, rows.begin};
  }

  /// The layers that store tensors take turns, so that none leaves rows waiting for another.
  void run(std::span<const int> stores) {
    const auto progress = [&](int layer) {
      if (is_done(layer)) return std::numeric_limits<double>::infinity();
      return static_cast<double>(held_[layer].end - needed_[layer].begin) /
             static_cast<double>(needed_[layer].size());
    };
    for (;;) {
      const int layer = *std::ranges::min_element(stores, {}, progress);
      if (is_done(layer)) return;
      step(layer);
    }
  }

 private:
  bool is_done(int layer) const { return held_[layer].end >= needed_[layer].end; }

  Range sources(int layer, size_t input, Range rows) const {
    const Link& link = chain_[layer];
    const Plane& plane = chain_[link.inputs[input]].layer->plane;
    return plane.edges(kDown).sources(link.layer->reach(input, kDown, rows));
  }

  void step(int layer) {
    const Link& link = chain_[layer];
    const int64_t first = held_[layer].end;
    const int64_t phase = link.layer->row_phase;
    const int64_t boundary = detail::round_up(first + phase + 1, link.layer->step_rows) - phase;
    const Range rows{first, std::min(boundary, needed_[layer].end)};
    for (size_t i = 0; i < link.inputs.size(); ++i) {
      const Range wanted = sources(layer, i, rows);
      while (wanted.size() > 0 && held_[link.inputs[i]].end < wanted.end) step(link.inputs[i]);
    }
    visitor_.make(layer, rows);
    held_[layer].end = rows.end;
    for (const int input : link.inputs) drop_passed(input);
    drop_passed(layer);
  }

  void drop_passed(int layer) {
    Range& held = held_[layer];
    int64_t oldest = held.end;
    for (const auto& [reader, input] : readers_[layer]) {
      if (is_done(reader)) continue;
      const Range rest = sources(reader, input, {held_[reader].end, needed_[reader].end});
      if (rest.size() > 0) oldest = std::min(oldest, rest.begin);
    }
    if (oldest <= held.begin) return;
    visitor_.drop(layer, {held.begin, oldest});
    held.begin = oldest;
  }

  const Chain& chain_;
  const Readers& readers_;
  std::span<const Range> needed_;
  Visitor& visitor_;
  Range* held_;
};

}  // namespace bandloom::graph
