// A thread's share of a `Spread`.
#pragma once

#include <intrinsics.h>

#include <algorithm>

#include "contract/resize_jobs.h"

namespace bandloom::gpu {

struct Share {
  BANDLOOM_DEVICE Share(const Spread& spread, int rows) {
    const Quotient inner = spread.inner.divide(block_index() * kThreads + thread_index());
    const Quotient columns = spread.columns.divide(inner.whole);
    const Quotient runs = spread.runs.divide(columns.whole);
    const Quotient outer = spread.outer.divide(runs.whole);
    const int first_plane = slice_index() * spread.planes_in_slice;
    exists = outer.whole < std::min(spread.planes_in_slice, spread.planes.count - first_plane);
    group = inner.rest + outer.rest;
    column = columns.rest;
    first_row = runs.rest * spread.run;
    end_row = first_row + std::min(spread.run, rows - first_row);
    offsets = spread.planes.offsets_of(exists ? first_plane + outer.whole : 0);
  }

  bool exists;
  int group;  ///< of channels, which are either inner or outer
  int column;
  int first_row;
  int end_row;
  Offsets offsets;
};

}  // namespace bandloom::gpu
