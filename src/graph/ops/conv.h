#pragma once

#include "bandloom/conv.h"
#include "graph/ops/operator.h"

namespace bandloom::graph {

/// Throws Error unless the node's input, weight and attributes suit one another.
Dims conv_shape_of(const Call& call);
/// For the last two spatial axes, of which the first may be absent.
ConvOptions options_of_slices(const Call& call);

}  // namespace bandloom::graph
