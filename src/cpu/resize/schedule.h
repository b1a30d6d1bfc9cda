#pragma once

#include <cstddef>
#include <span>

#include "bandloom/executor.h"
#include "cpu/resize/program.h"

namespace bandloom::detail {

/// Each view has the type of the problem, and holds just its region.
struct ResizeCall {
  const InlineConstView& input;
  const Region& input_region;
  const InlineView& output;
  const Region& output_region;
  std::byte* workspace = nullptr;
};

/// Checks the memory, and shares out the call's planes, strips and rows, in that order, as equal
/// runs.
void run_resize(const ResizeProgram& program, ResizeCall call, std::span<std::byte> workspace,
                Executor& executor);

/// The same for the whole of both tensors.
inline void run_resize(const ResizeProgram& program, const InlineConstView& input,
                       const InlineView& output, std::span<std::byte> workspace,
                       Executor& executor) {
  run_resize(program, {input, program.whole_input, output, program.whole_output}, workspace,
             executor);
}

/// `bandloom::resize` or its gradient, by a cached program.
void run_resize(const InlineConstView& input, const InlineView& output,
                const ResizeOptions& options, Direction direction);
std::shared_ptr<const ResizeProgram> cached_resize(const ResizeArguments& arguments);

}  // namespace bandloom::detail
