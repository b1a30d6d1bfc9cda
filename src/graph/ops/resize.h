#pragma once

#include "bandloom/resize_options.h"
#include "graph/ops/operator.h"

namespace bandloom::graph {

/// The axes ascend. Those before the last two are left out if they stay as they are.
ResizeOptions resize_options_of(const Call& call);

}  // namespace bandloom::graph
