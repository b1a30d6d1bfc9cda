// Inputs for a model when only its speed or its plan matters.
#pragma once

#include <optional>
#include <vector>

#include "bandloom/model.h"
#include "graph/constant.h"
#include "sizes.h"

namespace bandloom::cli {

inline constexpr Size kStandInSize{256, 256};

/// A batch of one. Pictures have `size`; without it, sides that are open have the default.
Layout stand_in_layout(const Port& port, std::optional<Size> size);
/// From 0 to `most`.
graph::ConstantPtr random_tensor(const Layout& layout, double most = 1);

}  // namespace bandloom::cli
