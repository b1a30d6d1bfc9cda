// The tuning cache as text; docs/limits.md has the format.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/choices.h"

namespace bandloom::detail {

inline constexpr int64_t kMaxTuningBytes = 16 << 20;

/// Virtual machines give several generations one name, so this has the caches too.
std::string cpu_signature();

/// Throws Error if the text is damaged, or is not for this CPU and release.
Tuning parse_tuning(std::string_view text);
std::string format_tuning(const Tuning& tuning);

}  // namespace bandloom::detail
