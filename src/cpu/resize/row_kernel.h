// Chooses the floating-point kernel that blends rows.
#pragma once

#include <cstdint>

#include "core/choices.h"
#include "cpu/resize/kernels/kernels.h"

namespace bandloom::detail {

enum class RowBlend : uint8_t {
  one_output,     ///< reads all the rows of each output
  a_few_outputs,  ///< shares the rows among neighbours
  accumulation,   ///< reads each row once
};

struct RowProblem {
  const ResizeKernels& kernels;
  const Band& band;
  DType stored;  // of the rows as they arrive
  DType sum;
  int64_t elements;  // in a row
  bool reads_input;  // or else rows that earlier steps write
  bool is_last;
};

RowBlend choose_row_blend(const RowProblem& problem, const Choices& choices);

/// Whether every output has a tap, and neither end of the taps ever moves back.
bool moves_forwards(const Band& band);
/// The most outputs that read one position.
int64_t most_open_outputs(const Band& band);

}  // namespace bandloom::detail
