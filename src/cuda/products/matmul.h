// Matmul on a GPU.
#pragma once

#include "cuda/products/finishing.h"

namespace bandloom::gpu {

void run_matmul(Call& call, const InlineConstView& a, const InlineConstView& b,
                const InlineView& out, const Finishing& finishing);

/// For checked views that are on the GPU.
void queue_matmul(Call& call, const InlineConstView& a, const InlineConstView& b,
                  const InlineView& out, const Finishing& finishing);

}  // namespace bandloom::gpu
