// Pixel shuffle on a GPU.
#pragma once

#include "cuda/call.h"
#include "cuda/program.h"
#include "ops/shuffle.h"

namespace bandloom::gpu {

/// The target's variant is the alignment of both addresses.
struct PlannedShuffle {
  PlannedShuffle(detail::ShuffleProblem given, const Target& planned_for);
  size_t byte_count() const { return program.byte_count(); }
  std::string explain() const;

  detail::ShuffleProblem problem;
  Target target;
  Program program;
};

void run_shuffle(Call& call, const InlineConstView& input, const InlineView& output,
                 const ShuffleOptions& options, detail::Shuffling direction);

}  // namespace bandloom::gpu
