#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "pipeline/rows.h"

namespace bandloom::cli {

using pipeline::Size;

/// Of WxH, or if allowed Wx or xH, where 0 stands for the side that is left out. Throws WrongCall,
/// naming `flag`.
Size parse_size(std::string_view text, const std::string& flag, bool may_omit_a_side = true);

}  // namespace bandloom::cli
