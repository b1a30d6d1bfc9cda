// A warning says that a call goes on, but that its result rests on something uncertain.
#pragma once

#include <string_view>

#pragma GCC visibility push(default)
namespace bandloom {

/// It runs on the thread that made the call. If it throws, the call ends with that exception.
using WarningHandler = void (*)(std::string_view message);

/// For the whole process; returns the one before. Null, the default, writes to standard error.
WarningHandler set_warning_handler(WarningHandler handler);

}  // namespace bandloom
#pragma GCC visibility pop
