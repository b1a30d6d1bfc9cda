#pragma once

#include <string_view>

#include "bandloom/warnings.h"

namespace bandloom::detail {

/// Call it with no lock held, and not from a task, since the handler may throw or call back.
void warn(std::string_view message);

}  // namespace bandloom::detail
