// Copies and reorders views of any type.
#pragma once

#include "bandloom/executor.h"
#include "bandloom/tensor.h"

namespace bandloom::detail {

/// Between views of one type and shape.
void copy_view(const ConstView& from, const View& to, Executor& executor = default_executor());

bool is_contiguous(const Layout& layout);
/// Axis i of the result is axis `order[i]` of `layout`.
Layout permuted(const Layout& layout, const Dims& order);

}  // namespace bandloom::detail
