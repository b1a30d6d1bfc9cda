#pragma once

#include <string>
#include <string_view>

namespace bandloom::formats {

/// Of ASCII letters, in any locale.
inline std::string lower_case(std::string_view word) {
  std::string lower(word);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

}  // namespace bandloom::formats
