// The names that Python and the program give to the enumerators of the options.
#pragma once

#include <string_view>

#pragma GCC visibility push(default)
namespace bandloom {

/// '-' may stand for '_'. Throws an Error that names `argument` and lists the choices.
template <class Enum>
Enum parse_option(std::string_view name, std::string_view argument);

template <class Enum>
std::string_view name_of(Enum value);

}  // namespace bandloom
#pragma GCC visibility pop
