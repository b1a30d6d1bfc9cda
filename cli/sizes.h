#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace bandloom::cli {

/// 0 stands for a side that was left out.
struct Size {
  int64_t width = 0;
  int64_t height = 0;
};

/// Of WxH, or if allowed Wx or xH. Throws CLI::ValidationError, naming `flag`.
Size parse_size(std::string_view text, const std::string& flag, bool may_omit_a_side = true);

}  // namespace bandloom::cli
