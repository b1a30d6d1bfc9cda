#pragma once

#include <cstddef>

#include "bandloom/executor.h"
#include "resize/program.h"

namespace bandloom::detail {

/// A checked call. Each view holds just its region.
struct ResizeCall {
  const ConstView& input;
  const Region& input_region;
  const View& output;
  const Region& output_region;
  std::byte* workspace;
};

/// Shares out the call's planes, strips and rows, in that order, as equal runs.
void run_tasks(const ResizeProgram& program, const ResizeCall& call, Executor& executor);

}  // namespace bandloom::detail
